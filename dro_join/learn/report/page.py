"""Findings as one HTML page with no scripts and no outside resources. All text is escaped."""

import math
import os
from importlib import resources
from typing import Any

import jinja2
import numpy as np

from dro_join.digits import down, up
from dro_join.learn.fit.fitting import Fitted
from dro_join.learn.fit.notices import without_cells
from dro_join.learn.report import audits
from dro_join.learn.report.histograms import panel, round_step
from dro_join.learn.report.text import coefficient_unit, label_summary
from dro_join.version import __version__

MOST_PANELS = 12
MOST_TERMS = 30  # the others are folded away


def render(found: dict[str, Any], fitted: Fitted) -> str:
    """The page for the findings of a fit. Of the tables' cells, it names only the model's own."""
    match, predictor = fitted.match, fitted.model.predictor
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(f=format, down=down, up=up, file=os.path.basename)
    template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    weights = np.concatenate([match.labeled_weight, match.auxiliary_weight])
    person = np.append(match.people[0], len(match.labeled) + match.people[1])
    panels = [
        panel(f.name, (match.labeled[f.name], match.auxiliary[f.name]), weights, person)
        for f in predictor.shared
    ]
    panels.sort(key=lambda each: -each["apart"])
    page = environment.from_string(template).render(
        found,
        notices=[without_cells(notice, _public_words(fitted)) for notice in found["notices"]],
        version=__version__,
        audits=audits,
        label_summary=label_summary,
        panels=panels[:MOST_PANELS],
        shared=len(panels),
        models=[_section(found, model) for model in found.get("models", [found])],
    )
    return page.encode(errors="replace").decode()  # a file's name may not be valid Unicode


def _public_words(fitted: Fitted) -> set[str]:
    """The names of columns, the categories and classes that the model has, and its settings."""
    model, uses = fitted.model, fitted.match.uses
    words = {name for use in uses for name in (use.labeled, use.auxiliary) if name}
    words.update(*(feature.categories for feature in model.predictor.features))
    words.update(*(getattr(each, "words", ()) for each in (model.label, model.group)))
    return words | {"exact", "relaxed", "matched"}


def _section(found: dict[str, Any], model: dict[str, Any]) -> dict[str, Any]:
    """One certified model's findings, with what the page derives from them."""
    certificate, label = model["certificate"], found["label"]
    terms = sorted(model["coefficients"], key=lambda term: -abs(term["scaled"]))
    sides = label.get("negative", "less"), label.get("positive", "more")
    return model | {
        "name": model.get("class"),
        "sides": ("the rest", model["class"]) if "class" in model else sides,
        "unit": coefficient_unit(found, certificate),
        "guarantee": guarantee(certificate),
        "terms": terms[:MOST_TERMS],
        "more_terms": terms[MOST_TERMS:],
        "strongest": abs(terms[0]["scaled"]) or 1.0,
        "chart": model["worst_case"]
        and _chart(model["worst_case"]["points"], certificate["uninformed"]["loss"]),
    }


def guarantee(certificate: dict[str, Any]) -> tuple[str, str]:
    """A headline and its caption: what is proved of the model's loss, not of the solver's work."""
    bound, rival = certificate["loss_bound"], certificate["uninformed"]
    penalised = certificate["eta"] is not None or certificate["l1"] or certificate["l2"]
    loss = "penalised worst-case loss" if penalised else "worst-case loss"
    loss += " of the scaled label" if certificate["label_scaling"] else ""
    if not math.isfinite(bound):
        headline = "No guarantee"
        caption = f"on the {loss} from the formulation “{certificate['formulation']}”"
    elif bound >= rival["loss"]:
        headline = "No useful guarantee"
        caption = f"the {loss} may reach {up(bound, '.3f')}"
        caption += f", and {rival['name']} loses {rival['loss']:.3f}"
    else:
        headline = f"At most {up(bound, '.3f')}"
        caption = f"proved {loss} within the radii, before calibration"
    if certificate["status"] != "optimal":
        caption += f"; the solve stopped early, with a gap of {certificate['gap']:.1e}"
    return headline, caption


def _chart(points: list[dict[str, Any]], uninformed: float) -> dict[str, Any]:
    """Positions in a 640 × 280 picture whose plot spans x 50 to 620 and y 235 up to 15."""
    names = ("certified", "calibrated")
    uppers = [p[name]["upper"] for p in points for name in names]
    highest = max([uninformed, *filter(math.isfinite, uppers)]) * 1.05 or 1.0
    step = round_step(highest / 6)
    ticks = step * np.arange(math.ceil(highest / step) + 1)

    def x(slack: float) -> float:
        return float(round(50 + 570 * slack / points[-1]["slack"], 1))

    def y(loss: float) -> float:
        return float(round(235 - 220 * min(loss / ticks[-1], 1.0), 1))

    return {
        "lines": {name: [(x(p["slack"]), y(p[name]["upper"])) for p in points] for name in names},
        "x_ticks": [(x(p["slack"]), f"{p['slack']:g}") for p in points],
        "y_ticks": [(y(tick), f"{tick:.3g}") for tick in ticks],
        "uninformed": y(uninformed),
    }
