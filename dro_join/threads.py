"""BLAS threads only slow the small dense solves here, and make results depend on their number."""

from functools import cache
from typing import Any


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_blas_thread() -> Any:
    return _controller().limit(limits=1, user_api="blas")
