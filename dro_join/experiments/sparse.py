"""The DRSL manuscript's ablations and rates, on seeded synthetic data and the colon data.

That paper's results table comes with no data recipe, so nothing here reproduces its figures.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from scipy.optimize import minimize_scalar
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split
from sklearn.preprocessing import StandardScaler

from dro_join.api.sparse import sparse_path
from dro_join.arrays import Array, softplus
from dro_join.errors import InputError
from dro_join.experiments import runs
from dro_join.problem.inputs import Labeled
from dro_join.problem.model import Model
from dro_join.problem.sparse import SparseProblem

NOTE = (
    "The source paper's results table has no data recipe. These tasks are this project's own, and "
    "none of the figures reproduces one of that paper's."
)
FOLDS = 5
TOL = 1e-4
BASELINE = "Lasso (scikit-learn)"
RULES = ("Lasso", "DRSL, shrinking radius", "DRSL, radius 0.1")  # for the rate and the support


@dataclass(frozen=True)
class SparseSizes:
    """How much is run. The defaults of the grids and the splits are the paper's."""

    splits: int = 10
    radii: tuple[float, ...] = (1.0, 0.5, 0.1, 0.05, 0.01)
    penalties: int = 20
    columns: int = 200
    rate_rows: tuple[int, ...] = (100, 200, 400, 800, 1600, 3200)
    rate_shapes: tuple[tuple[int, int], ...] = ((200, 3), (200, 10), (1000, 5))  # (p, s)
    signals: tuple[float, ...] = (2, 3, 4, 5, 6, 8, 12)
    trials: int = 50


QUICK = SparseSizes(2, (0.1, 0.01), 4, 40, (100, 400, 1600), ((100, 3),), (2, 5, 8), 5)


@dataclass(frozen=True, eq=False)
class ShiftedSplit:
    """Training rows, and test rows under each shift."""

    loss: str
    x: Array
    y: Array
    tests: dict[str, tuple[Array, Array]]


def synthetic(loss: str, seed: int, columns: int) -> ShiftedSplit:
    """100 Gaussian rows with correlation 0.7^|j − k|; five evenly spaced columns have weight ±1.

    y is the score plus standard Gaussian noise, or the sign of twice the score plus logistic
    noise. "covariate shift" makes the columns independent with mean 0.5; "noisy columns" adds
    Gaussian noise of deviation 1 to x once y is drawn.
    """
    rng, theta = np.random.default_rng(seed), np.zeros(columns)
    theta[:: columns // 5] = 1, -1, 1, -1, 1
    index = np.arange(columns)
    root = np.linalg.cholesky(0.7 ** np.abs(index[:, None] - index))

    def label(x: Array) -> tuple[Array, Array]:
        if loss == "squared":
            return x, x @ theta + rng.standard_normal(len(x))
        return x, np.sign(2 * x @ theta + rng.logistic(size=len(x)))

    x, y = label(rng.standard_normal((100, columns)) @ root.T)
    same = label(rng.standard_normal((5000, columns)) @ root.T)
    shifted = label(0.5 + rng.standard_normal((5000, columns)))
    noisy = same[0] + rng.standard_normal(same[0].shape), same[1]
    return ShiftedSplit(
        loss, x, y, {"no shift": same, "covariate shift": shifted, "noisy columns": noisy}
    )


def read_colon(path: Path) -> tuple[Array, Array]:
    """Log expression, and ±1 labels, from a CSV file with a header and the label last."""
    try:
        cells = np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read {path} ({error}). It needs a header, then numbers, with the label last."
        ) from error
    x, y = cells[:, :-1], cells[:, -1]
    counts = np.unique(y, return_counts=True)[1]
    if not (np.isfinite(cells).all() and x.size and x.min() > 0 and len(counts) == 2):
        raise InputError(f"{path} must hold positive expression levels, then one of two labels.")
    if counts.min() < 2 * FOLDS:
        raise InputError(f"{path} has only {counts.min()} rows of one class. Give the whole file.")
    return np.log(x), np.where(y == y.max(), 1.0, -1.0)


def colon(x: Array, y: Array, seed: int) -> ShiftedSplit:
    """30% held out. "noisy columns" is 50 copies of those rows with noise of deviation 1."""
    x, held, y, truth = train_test_split(x, y, test_size=0.3, stratify=y, random_state=seed)
    scaler = StandardScaler().fit(x)
    x, held = scaler.transform(x), scaler.transform(held)
    copies = np.tile(held, (50, 1))
    noisy = copies + np.random.default_rng(seed).standard_normal(copies.shape), np.tile(truth, 50)
    return ShiftedSplit("logistic", x, y, {"no shift": (held, truth), "noisy columns": noisy})


def l2_penalised(x: Array, y: Array, radius: float, penalty: float) -> Model:
    """The minimiser of (rms residual + radius·‖θ‖₂)² + penalty·‖θ‖₂.

    The objective depends on θ through the residual and ‖θ‖₂ alone, so it lies on the ridge path.
    """
    centre, mean = x.mean(axis=0), y.mean()
    left, values, right = np.linalg.svd((x - centre) / math.sqrt(len(y)), full_matrices=False)
    along = left.T @ (y - mean) / math.sqrt(len(y))
    rest = max(y.var() - along @ along, 0.0)

    def ridge(log_strength: float) -> Array:
        return np.asarray(along * values / (values**2 + math.exp(log_strength)))

    def cost(log_strength: float) -> float:
        theta = ridge(log_strength)
        size, residual = np.linalg.norm(theta), along - values * theta
        return float((math.sqrt(rest + residual @ residual) + radius * size) ** 2 + penalty * size)

    best = minimize_scalar(cost, bounds=(-20, 20), method="bounded", options={"xatol": 1e-8})
    theta = right.T @ ridge(best.x)
    return Model(theta, mean - centre @ theta)


class Fitter:
    """Every method's candidate models on some rows. Counts the solves that were not certified."""

    def __init__(self, loss: str) -> None:
        self.loss, self.tally = loss, runs.Tally()

    def path(self, x: Array, y: Array, radius: Any, l1: Any) -> list[Model]:
        """Labels are fixed throughout: κ = ∞."""
        problem = SparseProblem(Labeled(x, y, radius=0, kappa=math.inf), l1=0, loss=self.loss)
        found = sparse_path(problem, radius=radius, l1=l1, tol=TOL, progress=False)
        return [self.tally(one).model for one in found]

    def candidates(
        self, x: Array, y: Array, radii: Sequence[float], l1: Array, l2: Array
    ) -> dict[str, list[Model]]:
        return {
            "DRSL": [model for radius in radii for model in self.path(x, y, radius, l1)],
            "no sparsity": self.path(x, y, radii, 0.0),
            "no robustness": self.path(x, y, 0.0, l1),
            "l2 for l1": self._l2(x, y, [(radius, penalty) for radius in radii for penalty in l2]),
            BASELINE: self._lasso(x, y, l1),
        }

    def _l2(self, x: Array, y: Array, grid: list[tuple[float, float]]) -> list[Model]:
        # θ lies in the span of the rows, and turning the axes keeps ‖θ‖₂.
        basis = np.linalg.qr(x.T)[0]
        if self.loss == "squared":
            found = [l2_penalised(x @ basis, y, *point) for point in grid]
        else:  # ε‖θ‖₂ + λ‖θ‖₂ is a larger radius
            found = self.path(x @ basis, y, [sum(point) for point in grid], 0.0)
        return [Model(basis @ model.theta, model.intercept) for model in found]

    def _lasso(self, x: Array, y: Array, l1: Array) -> list[Model]:
        """Least squares for both tasks; ±1 labels are predicted by the sign."""
        centre, mean = x.mean(axis=0), y.mean()
        alphas = l1 / 2 if self.loss == "squared" else 2 * l1  # the same largest useful penalty
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            thetas = lasso_path(x - centre, y - mean, alphas=alphas, max_iter=10_000)[1].T
        return [Model(theta, mean - centre @ theta) for theta in thetas]


def ablation(
    make: Callable[[int], ShiftedSplit], plan: SparseSizes, seed: int
) -> tuple[Any, runs.Tally]:
    """Tune each method by its own loss under 5-fold cross-validation, then test it."""
    task = make(seed)
    x, y, fitter, regress = task.x, task.y, Fitter(task.loss), task.loss == "squared"
    gradient = x.T @ (y - y.mean()) / len(y) * (2 if regress else 0.5)
    fall = np.geomspace(1, 0.01, plan.penalties)
    grids = plan.radii, np.abs(gradient).max() * fall, np.linalg.norm(gradient) * fall
    held_out: dict[str, Any] = {}
    splitter = (KFold if regress else StratifiedKFold)(FOLDS, shuffle=True, random_state=seed)
    for train, test in splitter.split(x, y):
        for name, models in fitter.candidates(x[train], y[train], *grids).items():
            scores = np.array([model.decision_function(x[test]) for model in models])
            squares = regress or name == BASELINE
            losses = (scores - y[test]) ** 2 if squares else softplus(-scores * y[test])
            held_out[name] = held_out.get(name, 0.0) + losses.sum(axis=1)
    methods = {}
    for name, models in fitter.candidates(x, y, *grids).items():
        model = models[int(held_out[name].argmin())]
        methods[name] = {"columns used": float(np.count_nonzero(model.theta))}
        for shift, (rows, truth) in task.tests.items():
            error = math.sqrt(np.mean((model.decision_function(rows) - truth) ** 2))
            methods[name][shift] = (
                error if regress else float(np.mean(model.predict(rows) == truth))
            )
    return methods, fitter.tally


def recovery(n: int, p: int, s: int, signal: float, seeds: range) -> tuple[Any, runs.Tally]:
    """Mean ‖θ − θ*‖₂, and the share of exact supports, on independent columns with unit noise.

    θ* has s entries of ±signal, λ = 4·√(2·log p / n), and the shrinking radius is
    ½·√(log p / n).
    """
    unit, fitter, errors, exact = math.sqrt(math.log(p) / n), Fitter("squared"), [], []
    for seed in seeds:
        rng, theta = np.random.default_rng([seed, n, p, s]), np.zeros(p)
        theta[:s] = signal * rng.choice([-1, 1], s)
        x = rng.standard_normal((n, p))
        y = x @ theta + rng.standard_normal(n)
        models = fitter.path(x, y, [0, unit / 2, 0.1], 4 * math.sqrt(2) * unit)
        errors.append([np.linalg.norm(model.theta - theta) for model in models])
        exact.append([np.array_equal(np.sign(model.theta), np.sign(theta)) for model in models])
    return {
        "n": n, "p": p, "s": s, "rate": math.sqrt(s) * unit, "signal": signal / unit,
        "error": dict(zip(RULES, np.mean(errors, axis=0).tolist(), strict=True)),
        "recovered": dict(zip(RULES, np.mean(exact, axis=0).tolist(), strict=True)),
    }, fitter.tally  # fmt: skip


def run(
    *,
    quick: bool = False,
    jobs: int | None = 1,
    data_dir: Path | str | None = None,
    progress: bool | None = False,
) -> dict[str, Any]:
    """Every experiment, as JSON-able results. The colon data is used if ``data_dir`` holds it."""
    plan = QUICK if quick else SparseSizes()
    path = None if data_dir is None else Path(data_dir) / "Colon.csv"
    makers = {
        "regression": partial(synthetic, "squared", columns=plan.columns),
        "classification": partial(synthetic, "logistic", columns=plan.columns),
    }
    if path is not None and path.exists():
        makers["colon"] = partial(colon, *read_colon(path))
    seeds, trials, unit = range(plan.splits), range(plan.trials), math.sqrt(math.log(500) / 200)
    work = {
        name: [partial(ablation, make, plan, seed) for seed in seeds]
        for name, make in makers.items()
    }
    work["rate"] = [
        partial(recovery, n, p, s, 2.0, seeds) for p, s in plan.rate_shapes for n in plan.rate_rows
    ]
    work["support"] = [partial(recovery, 200, 500, 5, c * unit, trials) for c in plan.signals]
    parts, counts = runs.run_jobs("sparse", work, jobs, progress)
    rates = np.log([row["rate"] for row in parts["rate"]])
    errors = {rule: np.log([row["error"][rule] for row in parts["rate"]]) for rule in RULES}
    return {
        "note": NOTE,
        "quick": quick,
        "plan": asdict(plan),
        "ablations": {name: runs.summaries(parts[name]) for name in makers},
        "rate": parts["rate"],
        "rate_exponent": {rule: float(np.polyfit(rates, errors[rule], 1)[0]) for rule in RULES},
        "support": parts["support"],
        **counts,
    }


def show(result: dict[str, Any], console: Console) -> None:
    """Print the result of ``run``."""
    table = partial(runs.print_table, console)
    for name, methods in result["ablations"].items():
        measure = "RMSE, lower is better" if name == "regression" else "accuracy"
        shifts = [shift for shift in methods["DRSL"] if shift != "columns used"]
        rows = [
            [method, *(runs.figure(one[s]) for s in shifts), f"{one['columns used']['mean']:.0f}"]
            for method, one in methods.items()
        ]
        title = f"{name}: {measure}; mean ± deviation over {result['plan']['splits']} splits"
        table(title, ["method", *shifts, "columns used"], rows)
    rows = [
        [*(str(row[size]) for size in "nps"), f"{row['rate']:.3f}"]
        + [f"{row['error'][rule]:.3f}" for rule in RULES]
        for row in result["rate"]
    ]
    rows.append(["", "", "", "exponent", *(f"{result['rate_exponent'][r]:.2f}" for r in RULES)])
    table("Error in the coefficients", ["n", "p", "s", "sqrt(s log p / n)", *RULES], rows)
    rows = [
        [f"{row['signal']:.0f}", *(f"{row['recovered'][rule]:.2f}" for rule in RULES)]
        for row in result["support"]
    ]
    title = "Share of exact supports: n = 200, p = 500, s = 5"
    table(title, ["signal / sqrt(log p / n)", *RULES], rows)
    notes = [NOTE]
    if "colon" not in result["ablations"]:
        notes.append("The colon data was skipped: pass --data-dir with a folder holding Colon.csv.")
    runs.print_footer(console, result, *notes)
