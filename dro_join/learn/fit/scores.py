"""How well the join and its baselines predict, and the verdict on them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from dro_join.arrays import Array, sigmoid, softplus

# The baseline that ignores the columns: for a number, for two classes, and for more.
CONSTANTS = {
    0: "the best constant",
    2: "always the commoner class",
    3: "always the commonest class",
}
_TIE = 1e-12


@dataclass(frozen=True)
class ClassScore:
    """``lead`` is this method's accuracy less the join's; ``error``, its paired standard error.

    With more than two classes, ``auc`` is the mean over the classes, each against the rest.
    """

    method: str
    accuracy: float
    log_loss: float
    auc: float | None
    lead: float
    error: float
    one_class: bool

    @property
    def loss(self) -> float:
        """What the choice of a slack minimises."""
        return self.log_loss


@dataclass(frozen=True)
class RegressionScore:
    """The mean ``loss`` that the join was fitted with, and the usual errors, in the units of y.

    ``lead`` is the join's loss less this method's; ``error``, its paired standard error. ``r2`` is
    None if y is constant.
    """

    method: str
    loss: float
    mean_absolute_error: float
    root_mean_squared_error: float
    r2: float | None
    lead: float
    error: float


@dataclass(frozen=True)
class Scoreboard:
    """The join's score first, then the baselines', and how they were measured."""

    scores: tuple[ClassScore, ...] | tuple[RegressionScore, ...]
    basis: str

    @property
    def verdict(self) -> str:
        if not self.scores:
            return "No method could be scored."
        ours = self.scores[0]
        rival = self.scores[1 + int(np.argmax([score.lead for score in self.scores[1:]]))]
        if isinstance(ours, ClassScore) and isinstance(rival, ClassScore):
            measure, mine, theirs = "accuracy", ours.accuracy, rival.accuracy
            form = ".5f" if _TIE <= abs(rival.lead) < 1e-3 else ".3f"
            start = "The join predicts only one class. " * ours.one_class
        else:
            measure, mine, theirs = "loss", ours.loss, rival.loss
            form, start = ".7g" if abs(rival.lead) < 1e-3 * mine else ".4g", ""
        if abs(rival.lead) <= _TIE * mine:
            return f"{start}The join ties with a baseline, {rival.method}: {measure} {mine:{form}}."
        who = "A baseline wins:" if rival.lead > 0 else "The join wins. The best baseline is"
        size = "more" if abs(rival.lead) > 2 * rival.error else "less"
        chance = "" if size == "more" else ", so it may be chance"
        return (
            f"{start}{who} {rival.method}, with {measure} {theirs:{form}} against the join's "
            f"{mine:{form}}. The difference is {size} than two standard errors{chance}."
        )

    def __str__(self) -> str:
        header, lines = [], []
        for s in self.scores:
            if isinstance(s, ClassScore):
                header = [f"{'':30}accuracy  log loss    AUC"]
                note = "  (one class)" if s.one_class and s.method not in CONSTANTS.values() else ""
                figures = f"{s.accuracy:8.3f}{s.log_loss:10.3f}{_optional(s.auc):>7}{note}"
            else:
                header = [f"{'':30}{'loss':>11}{'MAE':>11}{'RMSE':>11}{'R^2':>8}"]
                errors = s.loss, s.mean_absolute_error, s.root_mean_squared_error
                figures = "".join(f"{each:11.5g}" for each in errors) + f" {_optional(s.r2):>7}"
            lines.append(f"{s.method:30}{figures}")
        return "\n".join([*header, *lines, self.basis, *[self.verdict] * bool(self.scores)])


def likeliest(scores: Array) -> Array:
    """Each row's class, counted from 0."""
    return np.asarray(scores.argmax(axis=1) if scores.ndim > 1 else scores > 0, dtype=int)


def log_probabilities(scores: Array) -> Array:
    """(rows, classes): log(σ(s_k) / Σ σ(s_l)), for the sigmoid σ. Two classes score −s and s."""
    each = scores if scores.ndim > 1 else np.outer(scores, [-1, 1])
    return np.asarray(log_softmax(-softplus(-each), axis=1))


def probabilities(scores: Array) -> Array:
    return (
        np.exp(log_probabilities(scores)) if scores.ndim > 1 else sigmoid(np.outer(scores, [-1, 1]))
    )


def class_scores(scores: dict[str, Array], y: Array, w: Array) -> tuple[ClassScore, ...]:
    """Each method's figures, the join's first, under weights that sum to 1."""
    first = next(iter(scores.values()))
    y = y.clip(0).astype(int)  # counted from 0
    members = y[:, None] == (np.arange(first.shape[1]) if first.ndim > 1 else [1])

    def score(method: str, s: Array) -> ClassScore:
        right = (likeliest(s) == y) * 1.0
        pairs = zip(members.T, s.reshape(len(y), -1).T, strict=True)
        areas = [_auc(own, each, w) for own, each in pairs if w @ own and w @ ~own]
        return ClassScore(
            method,
            float(w @ right),
            -float(w @ log_probabilities(s)[np.arange(len(y)), y]),
            float(np.mean(areas)) if areas and method not in CONSTANTS.values() else None,
            *_paired(right - (likeliest(first) == y), w),
            one_class=not np.ptp(likeliest(s)),
        )

    return tuple(score(method, s) for method, s in scores.items())


def _auc(positive: Array, scores: Array, w: Array) -> float:
    """The chance that a positive row scores above a negative one, with half of the ties."""
    rank = np.unique(scores, return_inverse=True)[1]
    ones, zeros = np.bincount(rank, w * positive), np.bincount(rank, w * ~positive)
    return float(ones @ (zeros.cumsum() - zeros / 2) / (ones.sum() * zeros.sum()))


def regression_scores(
    predictions: dict[str, Array], losses: dict[str, Array], y: Array, w: Array
) -> tuple[RegressionScore, ...]:
    """Likewise, from each method's prediction and its loss on each row."""
    first = next(iter(losses.values()))
    variance = float(w @ (y - w @ y) ** 2) if np.ptp(y[w > 0]) else 0.0

    def score(method: str, residual: Array) -> RegressionScore:
        squared = float(w @ residual**2)
        return RegressionScore(
            method,
            float(w @ losses[method]),
            float(w @ np.abs(residual)),
            squared**0.5,
            1 - squared / variance if variance else None,
            *_paired(first - losses[method], w),
        )

    return tuple(score(method, y - each) for method, each in predictions.items())


def _paired(gain: Array, w: Array) -> tuple[float, float]:
    """The mean of each row's gain, and its standard error, under weights that sum to 1."""
    mean = float(w @ gain)
    size = float(np.abs(gain).max()) or 1.0  # squaring a huge loss would overflow
    return mean, size * float(np.linalg.norm(w * (gain - mean) / size))


def _optional(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:.3f}"
