"""Printing bounds so that they stay bounds."""

import decimal


def down(value: float, form: str) -> str:
    """A lower bound in a format such as "+.3f" or ".9g", rounded so that it stays one."""
    return _rounded(value, form, decimal.ROUND_FLOOR)


def up(value: float, form: str) -> str:
    return _rounded(value, form, decimal.ROUND_CEILING)


def interval(low: float, high: float, form: str = ".9g") -> str:
    return f"[{down(low, form)}, {up(high, form)}]"


def _rounded(value: float, form: str, rounding: str) -> str:
    with decimal.localcontext(rounding=rounding):
        return format(decimal.Decimal(value), form)
