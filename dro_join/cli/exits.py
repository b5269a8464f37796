"""Exit codes that scripts can rely on."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    FAILED = 1  # a check failed, or a gap stayed open
    BAD_INPUT = 2
    INFEASIBLE = 3
    INTERRUPTED = 130
