"""Splitting a test's cases between the default set and the slow one."""

import pytest


def slow(*values):
    """These parameter values, for the slow set."""
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


def first_is_quick(names, values, **options):
    """Parametrise, by one name or a tuple of them, so that only the first case runs by default."""
    first, *others = ((value,) if isinstance(names, str) else value for value in values)
    cases = [pytest.param(*first), *(pytest.param(*c, marks=pytest.mark.slow) for c in others)]
    return pytest.mark.parametrize(names, cases, **options)
