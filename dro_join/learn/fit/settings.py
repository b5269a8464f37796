"""The settings of a fit, which are also the estimators' parameters, and its time limit."""

import math
import time
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from dro_join.arrays import flag, number
from dro_join.errors import InputError
from dro_join.monitor import OutOfTime
from dro_join.problem.formulations import as_formulation

CV_SLACKS = (0.003, 0.01, 0.03, 0.1, 0.3)


@dataclass(kw_only=True, eq=False, repr=False)
class Settings:
    """How to fit. ``DataJoinClassifier`` documents each; a ``loss`` of None suits the label."""

    loss: Any = None
    l1: float = 0.0
    l2: float = 0.0
    constraints: Any = None
    support: bool = False
    formulation: Any = "matched"
    slack: Any = "auto"
    kappa_auxiliary: float = 2.0
    kappa_label: float = math.inf
    reweight: bool | str = False
    calibrate: bool = True
    cv: int = 5
    n_jobs: int | None = None
    random_state: Any = 0
    solver: Any = "auto"
    tol: float = 1e-6
    time_limit: float | None = None
    progress: Any = False
    max_pairs: float | None = None

    @property
    def large(self) -> bool:
        """Whether the limits on size are lifted."""
        return self.max_pairs is not None


@dataclass(kw_only=True, eq=False, repr=False)
class FairSettings(Settings):
    """How to fit with a penalty on the gap between the tables' two groups."""

    loss: Any = field(default="logistic", init=False)
    support: bool = field(default=False, init=False)
    eta: Any = "auto"
    two_sided: bool = True
    use_group: bool = False


def checked(given: Settings, *, fair: bool) -> Settings:
    """A plain copy of valid settings, with a whole ``random_state`` and a tuple of slacks.

    The tuple is empty for "auto".
    """
    kind = FairSettings if fair else Settings
    new = kind(**{each.name: getattr(given, each.name) for each in fields(kind) if each.init})
    new.l1, new.l2 = number(new.l1, "l1", low=0), number(new.l2, "l2", low=0)
    for name in ("kappa_auxiliary", "kappa_label"):
        setattr(new, name, number(getattr(new, name), name, low=0, above=True, infinite=True))
    new.calibrate = flag(new.calibrate, "calibrate")
    new.slack = _slacks(new.slack)
    if not _is(new.reweight, "auto"):
        new.reweight = flag(new.reweight, "reweight")
    if new.large:
        new.max_pairs = number(new.max_pairs, "max_pairs", low=1, infinite=True)
    if not isinstance(new.random_state, int):
        from sklearn.utils import check_random_state  # slow to import, and no command needs it

        new.random_state = int(check_random_state(new.random_state).randint(2**31))
    if as_formulation(new.formulation).name != "exact" and flag(new.support, "support"):
        raise InputError("A support limits the adversary of 'exact' only. Add --formulation exact.")
    if isinstance(new, FairSettings):
        new.eta = None if _is(new.eta, "auto") else number(new.eta, "eta, unless 'auto',")
        new.two_sided = flag(new.two_sided, "two_sided")
        new.use_group = flag(new.use_group, "use_group")
    return new


def _is(value: Any, word: str) -> bool:
    return isinstance(value, str) and value == word


def _slacks(given: Any) -> tuple[float, ...]:
    if _is(given, "auto"):
        return ()
    slacks = CV_SLACKS if _is(given, "cv") else np.ravel(np.asarray(given, dtype=object))
    if not len(slacks):
        raise InputError("slack is an empty list. Give a number, several, 'auto' or 'cv'.")
    return tuple(number(each, "slack, unless 'auto' or 'cv',", low=0) for each in slacks)


@dataclass(frozen=True, order=True)
class Deadline:
    """A time of day, so that it means the same to every worker."""

    at: float = math.inf

    @classmethod
    def after(cls, seconds: float | None) -> "Deadline":
        if seconds is None:
            return cls()
        return cls(time.time() + number(seconds, "time_limit", low=0, infinite=True))

    @property
    def remaining(self) -> float | None:
        """The seconds left, as a solve's ``time_limit``."""
        return None if self.at == math.inf else max(self.at - time.time(), 0.0)

    def share(self, steps: float) -> "Deadline":
        """The deadline of the first of so many steps, which share the time that is left."""
        return self if self.remaining is None else Deadline.after(self.remaining / steps)

    def check(self) -> None:
        if self.remaining == 0:
            raise OutOfTime
