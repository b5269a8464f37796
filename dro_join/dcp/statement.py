"""A program's mathematics, as text and as LaTeX."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass

from dro_join.dcp.exact import Pieces, labels_flip
from dro_join.dcp.losses import formula as loss_formula
from dro_join.dcp.pairs import Pairs
from dro_join.digits import up
from dro_join.problem.balls import AnyJoin
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.problems import FairProblem, Problem
from dro_join.problem.sparse import SparseProblem

LOGISTIC = "f(t) = log(1 + exp(t))"
THETA = {"theta_lower": "lb ≤ A·θ", "theta_upper": "A·θ ≤ ub"}
LATEX = {
    "β′": r"{\beta'}",
    "α": r"\alpha ", "β": r"\beta ", "γ": r"\gamma ", "δ": r"\delta ", "ε": r"\varepsilon ",
    "η": r"\eta ", "θ": r"\theta ", "κ": r"\kappa ", "λ": r"\lambda ", "π": r"\pi ", "Σ": r"\sum ",
    "‖": r"\|", "≤": r"\le ", "≠": r"\ne ", "−": "-", "·": r"\,", "²": "^2",
    "inf": r"\infty ", "max": r"\max ", "log": r"\log ", "exp": r"\exp ", "1[": r"\mathbf{1}[",
    "huber": r"\operatorname{huber}", "median": r"\operatorname{median}", ",  ": r",\quad ",
    "½": "{1/2}", "≥": r"\ge ", "ᵀ": r"^\top ", "μ": r"\mu ", "ν": r"\nu ",
    "“": r"\text{ ", "”": " }",
}  # fmt: skip


@dataclass(frozen=True)
class Statement:
    """Formulas in plain text, with words in “quotes”. Each constraint stands under its name."""

    title: str
    objective: str
    constraints: dict[str, str]
    definitions: list[str]

    def _rows(self) -> list[tuple[str, str, str]]:
        """(the words in front, the formula, its name)."""
        rows = [("minimise", self.objective, "")]
        for k, (name, formula) in enumerate(self.constraints.items()):
            rows.append(("" if k else "subject to", formula, name))
        return rows + [("" if k else "where", line, "") for k, line in enumerate(self.definitions)]

    def text(self) -> str:
        rows = self._rows()
        lines = [f"  {words:10}  {line}" + (name and f"   [{name}]") for words, line, name in rows]
        return re.sub("[“”]", "", "\n".join([self.title, *lines]))

    def latex(self) -> str:
        lines = [rf"& \text{{{self.title}}}"]
        for words, formula, name in self._rows():
            label = name.replace("_", " ")
            lines.append(rf"\text{{{words}}}\quad & {_latex(formula)} && \text{{{label}}}")
        return "$$\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}$$"


def _latex(formula: str) -> str:
    formula = re.sub(r"_([A-Za-z0-9]+)", r"_{\1}", formula)
    formula = re.sub(r"(\d)e\+?(-?)0*(\d+)", r"\1 \\times 10^{\2\3}", formula)
    return re.sub("|".join(map(re.escape, LATEX)), lambda found: LATEX[found[0]], formula)


def _numbers(**values: float) -> str:
    return ",  ".join(f"{name} = {value:.6g}" for name, value in values.items())


def of_join(problem: Problem, pairs: Pairs, branch: str, names: Collection[str]) -> Statement:
    """One branch of (5), (9) or (15), whose constraints have these ``names``."""
    title = "Problem (5)" if pairs.pi is None else "Problem (9)"
    if isinstance(problem, FairProblem):
        title = "Problem (15)" + (" under the worst plan" if pairs.pi is None else "")
    title += f", branch {branch}: {len(pairs.d):,} pairs of rows"
    sides = [_side(problem, pairs, order, names) for order in branch]
    return _whole(problem, title, sides, names, [f"{_loss(problem)},  d_ij = ‖x_i − x_j‖_p"])


def of_exact(problem: Problem, pairs: Pairs, pieces: Pieces, names: Collection[str]) -> Statement:
    """Problem (1) or (10), whose constraints have these ``names``."""
    fair, real = isinstance(problem, FairProblem), problem.loss.real_label
    x_limited, a_limited = problem.support is not None, "auxiliary_split" in names
    rate, score = "−b" if real else "−b·y", "θ_1·x_j + θ_2·a_i"
    cost = "H(b) + b·(y_j − s_ij)" if real else "H(b) − b·y·s_ij"
    prices = "α_A·r_A + α_P·r_P"
    if fair:
        rate, score, prices = "−c(a, y)·b·y", "θ_1·x_j", f"{prices} + p_0·γ_0 + p_1·γ_1"
        cost = f"c(a, y)·(H(b) − b·y·(s_ij + θ_2·a)) − γ_a·1[y = 1]{_group_flip(problem)}"
    cost += " + q_A·(x_i − x_j)" + " + μ·(h_1 − C_1·x_j)" * x_limited
    cost += " + ν·(h_2 − C_2·a_i)" * a_limited + " − α_P·κ_P·1[y ≠ y_j]" * labels_flip(problem)
    formulas = _cone(problem) | {
        "score": f"s_ij = {score}" + " + θ_0" * problem.fit_intercept,
        "shared_split": f"{rate}·θ_1 = q_A + q_P" + " + C_1ᵀ·μ,  μ ≥ 0" * x_limited,
        "auxiliary_price": "‖q_A‖_* ≤ α_A",
        "labeled_price": "‖q_P‖_* ≤ α_P",
        "auxiliary_split": f"{rate}·θ_2 = q_2 + C_2ᵀ·ν,  ν ≥ 0",
        "extra_price": "‖q_2‖_* ≤ κ_A·α_A",
        "pairs": f"{cost} ≤ β_i + β′_j",
    }
    loss = loss_formula(problem.loss)
    title = f"Problem ({10 if fair else 1}): {len(pairs.d):,} pairs of rows{_tangents(pieces)}"
    slopes = f"b = {loss.lo:.6g}, {loss.hi:.6g}"
    if pieces.error:
        slopes = f"{loss.lo:.6g} ≤ b ≤ {loss.hi:.6g}"
    labels = "" if real else ",  y = −1, 1" if labels_flip(problem) else ",  y = y_j"
    own = ", ".join(["q_A", "q_P", *["μ"] * x_limited, *["q_2", "ν"] * a_limited])
    definitions = [
        f"{_loss(problem)},  f(t) = max_b (b·t + H(b)),  {slopes}{labels}",
        f"{own} “are separate for each” (i, j, {'a, ' * fair}{'' if real else 'y, '}b)",
        *["“the support is” C_1·x ≤ h_1,  C_2·a ≤ h_2"] * x_limited,
    ]
    side = f"{prices} + Σ_i u_i·β_i + Σ_j v_j·β′_j", formulas
    sides = [side, side] if getattr(problem, "two_sided", False) else [side]
    return _whole(problem, title, sides, names, definitions)


def of_many(problem: MultiJoinProblem, pieces: Pieces, names: Collection[str]) -> Statement:
    """The join of many tables. A constraint stands for all of its name, one for each block."""
    real, shape = problem.loss.real_label, problem.rows.shape
    rate, loss = "−b" if real else "−b·y", loss_formula(problem.loss)
    cost = "H(b)" + f" − {rate[1:]}·θ_0" * problem.fit_intercept + " + Σ_kB q_kB·z_kB"
    formulas = THETA | {
        "cone": f"{loss.lipschitz:.6g}·‖θ_B‖_* ≤ κ_kB·α_k,  “if table” k “alone has” B",
        "split": f"{rate}·θ_B = Σ_k q_kB",
        "price": "‖q_kB‖_* ≤ κ_kB·α_k",
        "tuples": cost + " − Σ_k α_k·κ_ky·1[y ≠ y_k]" * (not real) + " ≤ Σ_k β_k(i_k)",
    }
    tables = f"{len(shape)} table{'s' * (len(shape) > 1)}"
    title = f"Join of {tables}: {math.prod(shape):,} tuples of rows{_tangents(pieces)}"
    definitions = [
        f"{_loss(problem)},  f(t) = max_b (b·t + H(b)),  {loss.lo:.6g} ≤ b ≤ {loss.hi:.6g}",
        "z_kB “is row” i_k “of table” k “in block” B"
        + ",  “and the label is a block with” θ_B = −1" * real,
        f"q_kB “is separate for each tuple and” {'b' if real else '(y, b)'}",
        _numbers(**{f"r_{k}": r for k, r in enumerate(problem.radii)}, p=problem.norm),
    ]
    used = {name.rstrip("_0123456789") for name in names}
    constraints = {name: formula for name, formula in formulas.items() if name in used}
    return Statement(title, "Σ_k (α_k·r_k + u_k·β_k)" + _penalty(problem), constraints, definitions)


def _whole(
    problem: Problem,
    title: str,
    sides: list[tuple[str, dict[str, str]]],
    names: Collection[str],
    definitions: list[str],
) -> Statement:
    """From each side's objective and formulas. The second side's own symbols get a minus."""
    objective, formulas = sides[0][0], {"blind": "θ_2 = 0"} | THETA | sides[0][1]
    for second, own in sides[1:]:
        formulas |= {"side": f"{objective} ≤ F", "side_minus": f"{_minus(second)} ≤ F"}
        objective = "F"
        formulas |= {f"{name}_minus": _minus(formula) for name, formula in own.items()}
    numbers = f"{_parameters(problem)},  {_numbers(p=problem.norm)}"
    if isinstance(problem, FairProblem) and problem.rates is not None:
        groups = "a = 0, 1" if _group_flip(problem) else "a = a_i"
        definitions = definitions + [
            f"{c}(a, y) = 1 {sign} 1[y = 1]·η·(1[a = 1]/p_1 − 1[a = 0]/p_0),  {groups}"
            for c, sign in [("c", "−"), ("c^−", "+")][: len(sides)]
        ]
        numbers += ",  " + _numbers(η=problem.eta, p_0=problem.rates[0], p_1=problem.rates[1])
    constraints = {name: formulas[name] for name in names if name in formulas}
    return Statement(title, objective + _penalty(problem), constraints, [*definitions, numbers])


def _tangents(pieces: Pieces) -> str:
    if not pieces.error:
        return ""
    return f", {pieces.tangents} tangents, at most {up(pieces.error, '.3g')} below the optimum"


def _group_flip(problem: Problem) -> str:
    return " − α_A·κ_A·1[a ≠ a_i]" if problem.auxiliary.kappa < math.inf else ""


def _loss(problem: AnyJoin) -> str:
    return f"f(t) = {loss_formula(problem.loss).text}"


def _penalty(problem: AnyJoin) -> str:
    return " + λ_1·‖θ‖_1" * (problem.l1 > 0) + " + (λ_2/2)·‖θ‖_2²" * (problem.l2 > 0)


def _parameters(problem: Problem) -> str:
    (r_a, r_p), penalties = problem.radii, {"λ_1": problem.l1, "λ_2": problem.l2}
    given = {name: value for name, value in penalties.items() if value}
    kappa_a, kappa_p = problem.auxiliary.kappa, problem.labeled.kappa
    return _numbers(r_A=r_a, r_P=r_p, κ_A=kappa_a, κ_P=kappa_p, **given)


def _cone(problem: Problem) -> dict[str, str]:
    lipschitz = f"{loss_formula(problem.loss).lipschitz:.6g}"
    times = "" if lipschitz == "1" else f"{lipschitz}·"
    return {
        "shared_cone": f"{times}‖θ_1‖_* ≤ α_A + α_P",
        "auxiliary_cone": f"{times}‖θ_2‖_* ≤ κ_A·α_A",
        "label_cone": f"{lipschitz} ≤ κ_P·α_P",
    }


def _minus(formula: str) -> str:
    return re.sub(r"(β′|[αβγCmqs])(?=_)|c(?=\()", r"\g<0>^−", formula)


def _side(
    problem: Problem, pairs: Pairs, order: str, names: Collection[str]
) -> tuple[str, dict[str, str]]:
    """One side's objective, and the formula of each constraint that it may have."""
    x, small, large = ("x_j", "α_A", "α_P") if order == "A" else ("x_i", "α_P", "α_A")
    intercept, prices = " + θ_0" * problem.fit_intercept, "α_A·r_A + α_P·r_P"
    formulas = {"order": f"0 ≤ {small} ≤ {large}"}
    if isinstance(problem, FairProblem):
        prices, cost = f"{prices} + p_0·γ_0 + p_1·γ_1", "C_ij"
        paid = f"{small}·d_ij{_group_flip(problem)}"
        formulas |= {
            "shared_cone": "max_a c(a, 1)·‖θ_1‖_* ≤ α_A + α_P",
            "margin": f"m_aij = y_j·(θ_1·{x} + θ_2·a{intercept})",
            "kept": f"c(a, y_j)·f(−m_aij) − γ_a·1[y_j = 1] − {paid} ≤ C_ij",
            "flipped": f"c(a, −y_j)·f(m_aij) − γ_a·1[y_j = −1] − {paid} − α_P·κ_P ≤ C_ij",
        }
    else:
        score, loss = f"θ_1·{x} + θ_2·a_i{intercept}", "f(−m_ij)"
        formulas |= _cone(problem) | {"margin": f"m_ij = y_j·({score})"}
        if problem.loss.real_label:
            loss, formulas["residual"] = "f(t_ij)", f"t_ij = y_j − ({score})"
        elif "kept" in names:
            loss = "l_ij"
            formulas |= {"kept": "f(−m_ij) ≤ l_ij", "flipped": "f(m_ij) − κ_P·α_P ≤ l_ij"}
        elif "flipped" in names:
            loss, formulas["flipped"] = "f(−m_ij) + h_ij", "max(m_ij − κ_P·α_P, 0) ≤ h_ij"
        cost = f"{loss} − {small}·d_ij"
    if pairs.pi is not None:
        return f"{prices} + Σ_ij π_ij·" + (f"({cost})" if " " in cost else cost), formulas
    formulas["pairs"] = f"{cost} ≤ β_i + β′_j"
    return f"{prices} + Σ_i u_i·β_i + Σ_j v_j·β′_j", formulas


def of_one_ball(problem: SparseProblem, names: Collection[str]) -> Statement:
    """The sparse problem, whose constraints have these ``names``."""
    ball, huber = " + ε·α" * ("cone" in names), problem.loss == "huber"
    risk = {
        "logistic": f"Σ_j v_j·(f(−y_j·s_j){' + h_j' * ('flips' in names)}){ball}",
        "huber": f"Σ_j v_j·huber_δ(y_j − s_j){ball}",
        "squared": f"((Σ_j v_j·(y_j − s_j)²)^½{ball})²",
    }[problem.loss]
    formulas = {
        "scores": "s_j = θ·x_j" + " + θ_0" * problem.fit_intercept,
        "cone": "δ·" * huber + "‖θ‖_* ≤ α",
        "flips": "max(y_j·s_j − κ·α, 0) ≤ h_j",
        "moves": "δ/κ ≤ α",
        "offset": "b = Σ_j v_j·s_j" + " − median(y)" * (problem.loss != "logistic"),
    }
    numbers = _numbers(ε=problem.radius, κ=problem.kappa, λ=problem.l1)
    return Statement(
        f"One ball, {problem.loss} loss: {len(problem.labeled.y):,} rows",
        f"{risk} + λ·‖θ‖_1",
        {name: formulas[name] for name in names if name in formulas},
        [LOGISTIC] * (problem.loss == "logistic")
        + [numbers + (",  " + _numbers(δ=problem.threshold)) * huber],
    )
