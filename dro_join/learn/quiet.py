"""Silence for the steps whose warnings a user could not act on."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from dro_join.errors import ConstantModelWarning, ConvergenceWarning
from dro_join.threads import SharedSetting


@contextmanager
def _filters() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", ConstantModelWarning)
        warnings.filterwarnings("ignore", module="sklearn|scipy|numpy|openpyxl")
        yield


# Two ``catch_warnings`` that overlap in threads leave the filters changed, so all share this one.
quiet = SharedSetting(_filters)
