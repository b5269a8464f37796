"""The confidence intervals of an audit, as plain data and as text."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from dro_join.arrays import Array
from dro_join.digits import down, up
from dro_join.learn.disparity.gaps import METRICS
from dro_join.learn.disparity.tables import Rule, audit_tables
from dro_join.learn.files.columns import Table
from dro_join.learn.files.labels import FEWEST_PEOPLE, Classes
from dro_join.learn.fit.model_file import TableModel
from dro_join.learn.fit.roles import Roles
from dro_join.learn.report.text import prose, table

TITLES = {
    "true_positive_rate": "True-positive rate",
    "false_positive_rate": "False-positive rate",
    "selection_rate": "Selection rate",
    "log_probability": "Mean log-probability given to true positives",
}


def audit(
    tables: tuple[Table, Table],
    roles: Roles,
    decision: str | TableModel,
    selected: str | None = None,
    metrics: Sequence[str] = tuple(METRICS),
    level: float = 0.95,
) -> tuple[dict[str, Any], list[str]]:
    """The findings, which hold no cell but the groups' names; and notices, which may."""
    notices: list[str] = []
    if isinstance(decision, TableModel) and roles.label is None:
        assert isinstance(decision.label, Classes)
        roles = replace(roles, label=decision.label.name, positive=as_flag(decision.label.positive))
    rule = decision if isinstance(decision, str) else _rule(decision, tables, notices)
    found, said = audit_tables(tables, roles, rule, selected, metrics, level)
    first = found[metrics[0]]
    gaps = {
        metric: [{"group": name} | asdict(gap) for name, gap in each.items()]
        for metric, each in found.items()
    }
    about = {"group": roles.group, "level": level, "unmatched": first.unmatched}
    return about | {"gaps": gaps, "notes": first.notices}, list(dict.fromkeys(said + notices))


def _rule(model: TableModel, tables: tuple[Table, Table], notices: list[str]) -> Rule:
    def decide(side: int) -> Array:
        frame = model.read(tables[side])
        notices.extend(model.notices(tables[side], frame))
        return (model.predictor.scores(frame) > 0).astype(float)

    return Rule([feature.name for feature in model.predictor.features], decide)


def as_flag(values: Sequence[str]) -> str:
    """The values as --positive would list them."""
    return values[0] if len(values) == 1 else ",".join(f'"{value}"' for value in values)


def without_few(found: dict[str, Any]) -> dict[str, Any]:
    """The findings for a model file or a report, less each gap that a few people would decide."""
    every = next(iter(found["gaps"].values()))
    total = sum(gap["rows"] for gap in every)
    few = {g["group"] for g in every if min(g["rows"], total - g["rows"]) < FEWEST_PEOPLE}
    gaps = {m: [g for g in each if g["group"] not in few] for m, each in found["gaps"].items()}
    note = f"No gap is shown where a group, or the rest, has fewer than {FEWEST_PEOPLE} rows."
    return found | {"gaps": gaps, "notes": [*found["notes"], *[note] * bool(few)]}


def reading(gap: dict[str, Any]) -> str:
    return "higher" if gap["low"] > 0 else "lower" if gap["high"] < 0 else "may be higher or lower"


def explanation(found: dict[str, Any]) -> str:
    return (
        f"Low to high is a {100 * found['level']:g}% confidence interval for the group's rate less "
        "that of everyone else, in the auxiliary table's population. No row shows both group and "
        "label, so it allows for every relation between them that fits the tables. The bounds "
        "leave out sampling error: more rows would narrow the interval only to about those."
    )


def text(found: dict[str, Any]) -> str:
    lines = [f"Audit by {found['group']}"]
    for metric, gaps in found["gaps"].items():
        rows = [
            (
                gap["group"],
                f"{gap['rows']:,}",
                down(gap["low"], "+.3f"),
                up(gap["high"], "+.3f"),
                "{:+.3f} to {:+.3f}".format(*gap["bounds"]),
                reading(gap),
            )
            for gap in gaps
        ]
        header = ("group", "rows", "low", "high", "bounds", "against the rest")
        lines += [f"{TITLES[metric]}:", table([header, *rows], "<>>><<")]
    return "\n".join([*lines, prose(explanation(found), *found["notes"])])
