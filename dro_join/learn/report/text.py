"""Findings as text for a terminal."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from dro_join.learn.fit.scores import Scoreboard

Findings = dict[str, Any]
MOST_TERMS = 20


def table(rows: Iterable[Sequence[str]], align: str) -> str:
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(
            f"{cell:{side}{width}}" for cell, side, width in zip(row, align, widths, strict=True)
        )
        for row in rows
    )
    return "\n".join("  " + line.rstrip() for line in lines)


def prose(*sentences: str) -> str:
    return textwrap.fill(" ".join(filter(None, sentences)), 100)


def tables(found: Findings) -> str:
    left, right, label = found["labeled"], found["auxiliary"], found["label"]
    lines = [f"Labeled:   {left['path']}, {left['rows']:,} rows"]
    if label and "positive" in label:
        lines[0] += (
            f", {label['positives']:,} with {label['column']} = {label['positive']} (positive)"
        )
    elif label:
        lines[0] += f", {label['column']} {label_summary(label)}"
    lines.append(f"Auxiliary: {right['path']}, {right['rows']:,} rows")
    rows = [
        (c["role"], c["labeled"] or "-", c["auxiliary"] or "-", c["kind"], f"{c['missing'] or ''}")
        for c in found["columns"]
    ]
    header = ("role", "labeled file", "auxiliary file", "read as", "imputed")
    return "\n".join([*lines, "", table([header, *rows], "<<<<>")])


def overlap(found: Findings) -> str:
    distance = (
        f"W = {found['distance']:.4g} on the scaled shared columns ({found['distance_basis']})."
    )
    return prose(distance) + "\n" + prose(found["shift"]["summary"])


def label_summary(label: Findings) -> str:
    """The values of a label that is a number, or has more than two classes."""
    if "classes" in label:
        sizes = ", ".join(f"{name} ({rows:,})" for name, rows in label["classes"].items())
        return f"in {len(label['classes'])} classes: {sizes}"
    return f"with mean {label['mean']:.4g} and standard deviation {label['standard_deviation']:.4g}"


def coefficient_unit(found: Findings, certificate: Findings) -> str:
    """What a coefficient is a change in."""
    if certificate["label_scaling"]:
        return str(found["label"]["column"])
    raw = certificate["calibration"] == {"slope": 1.0, "offset": 0.0}
    return "the score" if raw and certificate["loss"] != "logistic" else "the log-odds"


def models(found: Findings) -> str:
    parts = []
    for model in found.get("models", [found]):
        if "class" in model:
            parts.append(f"== {found['label']['column']} = {model['class']}, against the rest ==")
        parts += [_certificate(model["certificate"]), _coefficients(found, model)]
        if tried := model["cross_validation"]:
            header = [name.replace("_", " ") for name in tried[0]]
            rows = [[f"{figure:.4g}" for figure in each.values()] for each in tried]
            parts.append("Slacks tried:\n" + table([header, *rows], ">>>"))
        parts += [prose(model["tuning"]["summary"])] if model["tuning"] else []
    return "\n\n".join(parts)


def comparison(board: Scoreboard) -> str:
    return "\n".join(map(prose, str(board).splitlines()))


def _certificate(c: Findings) -> str:
    settings = [c["formulation"], f"slack {c['slack']:.3g}"]
    settings += [f"{c['loss']} loss"] * (c["loss"] != "logistic")
    settings += [f"{name} {c[name]:.3g}" for name in ("l1", "l2") if c[name]]
    settings += [] if c["eta"] is None else [f"eta {c['eta']:.3g}"]
    settings += [name for name in ("support", "reweighted") if c[name]]
    title = "Solve" if c["formulation"] == "matched" else "Certificate"
    return (
        f"{title} ({', '.join(settings)}): {c['status']}, gap {c['gap']:.1e}\n{prose(c['scope'])}"
    )


def _coefficients(found: Findings, model: Findings) -> str:
    terms = sorted(model["coefficients"], key=lambda term: -abs(term["scaled"]))
    form = "+.4g" if model["certificate"]["label_scaling"] else "+.3f"
    rows = [
        (t["term"], f"{t['coefficient']:+.4g}", f"{t['scaled']:{form}}") for t in terms[:MOST_TERMS]
    ]
    rows.append(("(intercept)", f"{model['user_intercept']:+.4g}", ""))
    unit = coefficient_unit(found, model["certificate"])
    text = f"Coefficients, as changes in {unit}, strongest first:\n"
    text += table([("term", "per unit", "scaled"), *rows], "<>>")
    if len(terms) > MOST_TERMS:
        text += f"\n  The model file and the report list all {len(terms):,}."
    return text
