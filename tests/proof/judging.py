"""Holding what ``verify`` says of an answer against the oracle."""

import itertools
import math
from dataclasses import replace

import numpy as np
from flint import arb

import dro_join as dj
from tests.proof import oracle

ROUNDING = 1e-13  # the oracle completes a distribution otherwise than the checker does


class Judge:
    """Finds false bounds. It remembers its work, since edits of one file share most of it.

    ``rivals`` are explicit points (model, sides) besides an answer's own: no lower bound may
    exceed the objective at any of them. ``slack`` is how near the last two bounds came to the
    oracle's values, which shows that the test had teeth.
    """

    def __init__(self, rivals=()):
        self.rivals, self.values, self.slack = list(rivals), {}, math.inf

    def faults(self, answer, check, key=""):
        """What is false in the ``Verification``. Answers with one ``key`` share a question."""
        with oracle.precise():
            if isinstance(answer, dj.Infeasibility):
                return list(self._infeasibility(answer, check))
            if not isinstance(answer, dj.Audit):
                return list(self._solution(answer, check.lower, check.upper, check, key))
            limit = 1.0 if answer.metric == "true_positive_rate" else math.inf  # of any gap
            ends = [
                (end, upper if upper < limit else math.inf)
                for end, upper in ((answer.lowest, -check.lower), (answer.highest, check.upper))
            ]
            return [
                fault
                for end, upper in ends
                for fault in self._solution(
                    end, end.lower if check.valid else -math.inf, upper, check, key
                )
            ]

    def _solution(self, solution, lower, upper, check, key):
        if (lower, upper) == (-math.inf, math.inf):
            return
        if not lower <= upper:
            yield f"the bounds {lower} and {upper} are out of order"
        if solution.problem.kind == "sparse":
            yield from self._one_ball(solution, lower, upper)
            return
        task = solution.task
        tables = _tables(solution, *((task.metric, task.sign) if task else ()))
        # An audit reports the smaller growth of its ends, and a lower bound may need the larger.
        growth = check.enlargement if tables.metric == "loss" else solution.enlargement
        key, slack = (key, task), -math.inf
        parts = list(solution.branches.values()) if check.valid else []
        claims = [
            (solution, lower, upper, check.enlargement),
            *((p, p.lower, p.upper, 0) for p in parts),
        ]
        for part, low, high, enlargement in claims:
            names = [part.branch] if part.branch else _branches(solution, len(tables.factors))
            points = [(p.model, p.sides) for p in (part, *part.branches.values())] + self.rivals
            values = [
                found[1] + growth * found[2]
                for model, sides in (points if low > -math.inf else ())
                for name in names
                if (
                    found := self._objective(
                        tables, key, name, part.model if task else model, sides, part
                    )
                )
            ]
            if any(low > value for value in values):
                yield f"the lower bound {low!r} is above the objective {float(min(values))!r}"
            if high == math.inf:
                continue
            own = [
                self._objective(tables, key, name, part.model, part.sides, part) for name in names
            ]
            grown = min(enlargement, 1e-12 * min(tables.radii))  # each radius, by at least this
            own = [found[0] + grown * found[2] for found in own if found]
            if not own or not all(value.is_finite() for value in own + values) or high < min(own):
                yield f"the upper bound {high!r} is below its own objective, {own}"
            elif values:
                slack = max(slack, float(min(values) - low), float(high - min(own)))
            if part.witness is not None and low > -math.inf:
                yield from _distribution(tables, part, high, growth)
        self.slack = slack

    def _objective(self, tables, key, name, model, sides, part):
        """(a bracket on the objective, its largest α_A + α_P), or None if the point is unfit."""
        width, theta = len(tables.lower), oracle.balls([model.intercept, *model.theta])
        shapes = {np.shape(side.beta) for side in sides}
        if (
            len(model.theta) != width
            or len(sides) != len(name)
            or not (tables.plan or shapes == {(len(tables.v),)})
        ):
            return None
        if part.task is None and not tables.allows(theta):
            return None
        found = []
        for s, (side, letter) in enumerate(zip(sides, name, strict=True)):
            placement = letter if letter in "AP" else "exact"
            alpha = _alpha(tables, theta, s, placement, side, part)
            point = (
                key,
                s,
                letter,
                *map(repr, alpha),
                side.gamma,
                model.intercept,
                model.theta.tobytes(),
            )
            point += (None if side.beta is None else side.beta.tobytes(),)
            if point not in self.values:
                self.values[point] = tables.at_prices(
                    theta, s, placement, alpha, side.gamma, side.beta
                )
            found.append([v + tables.penalty(theta) for v in self.values[point]] + [sum(alpha)])
        return [max(column) for column in zip(*found, strict=True)]

    def _one_ball(self, solution, lower, upper):
        problem = solution.problem
        models = [solution.model, *(model for model, _ in self.rivals)]
        models = [
            m
            for m in models
            if len(m.theta) == problem.columns and (problem.fit_intercept or not m.intercept)
        ]
        values = [oracle.one_ball_objective(problem, model) for model in models]
        if any(lower > value for value in values):
            yield f"the lower bound {lower!r} is above the objective {float(min(values))!r}"
        if upper < math.inf:
            if solution.model not in models or not values[0].is_finite() or upper < values[0]:
                yield f"the upper bound {upper!r} is below its own objective"
            else:
                self.slack = max(float(min(values) - lower), float(upper - values[0]))

    def _infeasibility(self, proof, check):
        """The zero model's loss is one constant, so the prices alone must make a loss."""
        if not check.valid:
            return
        tables, alpha = _tables(proof), [max(one, arb(0)) for one in oracle.balls(proof.side.alpha)]
        tables.factors, theta = [0.0], [arb(0)] * (1 + len(tables.lower))
        tables.f = lambda t: arb(2).log()
        value, _ = tables.at_prices(theta, 0, "A", alpha, proof.side.gamma, proof.side.beta)
        self.slack = float(check.upper - value)
        if not value <= check.upper < 0:
            yield f"its prices give {value}, not {check.upper!r}"
        if "balls are apart:" in check.claim and (
            tables.plan or (tables.fair and any(proof.side.gamma))
        ):
            yield "it does not show that the balls are apart"


def _tables(answer, *task):
    """Which rows are neighbours is a definition in doubles, so that alone is the package's."""
    plan = getattr(answer.formulation, "plan", None)
    if plan is None and answer.formulation.name == "matched":
        pairs = answer.problem.rows.matched(answer.formulation)
        plan = zip(pairs.i.tolist(), pairs.j.tolist(), strict=True)
    return oracle.Tables(answer.problem, plan, *task)


def _branches(solution, sides):
    if solution.formulation.name == "exact":
        return ["e" * sides]
    letters = ["AP"] * sides
    if solution.task and solution.task.alpha:
        letters = ["A" * (a <= p) + "P" * (p <= a) for a, p in solution.task.alpha]
    return ["".join(name) for name in itertools.product(*letters)]


def _alpha(tables, theta, s, placement, side, part):
    """The α that the claim is about: the given one, raised; if "exact" raises it, the side's."""
    if part.task and part.task.alpha:
        given = part.task.alpha[s]
        raised = tables.raised(theta, s, placement, given)
        moved = any(new > old for new, old in zip(raised, given, strict=True))
        if not moved or placement != "exact" or s >= len(part.sides):
            return raised
        side = part.sides[s]
        own = tables.raised(theta, s, placement, side.alpha)
        if any(abs(a - b) > 2e-12 * sum(raised) for a, b in zip(own, raised, strict=True)):
            return raised
    return tables.raised(theta, s, placement, side.alpha)


def _distribution(tables, part, upper, growth):
    """The witness, made a distribution, may not beat the upper bound, nor leave both radii."""
    theta = oracle.balls([part.model.intercept, *part.model.theta])
    rate_error = float(part.document()["hints"].get("rate_error", 0.0)) if tables.fair else 0.0
    placements, within = list(part.branch or ["exact"] * len(part.sides)), []
    for s, (side, witness) in enumerate(zip(part.sides, part.witness, strict=False)):
        optional = part.task and len(part.sides) == 2  # a given model needs only one side's witness
        if optional and not _well_formed(tables, witness, placements[s]):
            continue
        if (atoms := _as_marked(tables, part, s)) is None:
            yield from [] if optional else ["its witness has a mark that means nothing"]
            continue
        value, spent = tables.at_distribution(
            theta, s, placements[s], atoms, witness.mass, rate_error
        )
        spare, alpha = (
            oracle.minus(oracle.balls(tables.radii), spent),
            _alpha(tables, theta, s, placements[s], side, part),
        )
        if upper < value + oracle.dot(alpha, spare) + tables.penalty(theta):
            yield f"the upper bound {upper!r} is below the value {float(value)!r} of a distribution"
        stayed = not any(
            tables.d[pair] > 0 for pair in zip(witness.atoms.i, witness.atoms.j, strict=True)
        )
        within.append(
            stayed or not min(spare) + growth < -ROUNDING * (sum(spent) + max(tables.d.values()))
        )
    if not (part.branch or (part.task and part.task.alpha) or any(within)):
        yield "its witness is outside the radii"


def _as_marked(tables, part, s):
    """A side's atoms, with the moves that the hints' marks put in place of the stored ones."""
    atoms, hints = part.witness[s].atoms, part.document()["hints"].get("sides", [])
    for key, name in (("marks", "move"), ("a_marks", "a_move")):
        move, marks = getattr(atoms, name), hints[s].get(key) if s < len(hints) else None
        if move is not None and np.shape(marks) == move.shape:
            if not np.isin(marks, range(4)).all():
                return None
            span = np.array(tables.x_a)[atoms.i] - np.array(tables.x_p)[atoms.j]
            places = [move, span if name == "move" else 0.0, -math.inf, math.inf]
            atoms = replace(atoms, **{name: np.choose(np.array(marks, int), places)})
    return atoms


def _well_formed(tables, witness, placement):
    atoms, count = witness.atoms, len(witness.atoms.i)
    return (
        all(np.shape(v) == (count,) for v in (atoms.j, atoms.group, atoms.y, witness.mass))
        and np.shape(atoms.move) == ((count, tables.m1) if placement == "exact" else ())
        and all(pair in tables.d for pair in zip(atoms.i, atoms.j, strict=True))
        and set(atoms.group) <= {0, 1}
        and (
            set(atoms.y) <= {-1, 1}
            if tables.flips
            else (atoms.y == np.take(tables.y, atoms.j)).all()
        )
        and (witness.mass >= 0).all()
    )
