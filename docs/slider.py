"""The figure of slack.md: one frame for each slack, and a slider that shows one at a time."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.special import expit

import dro_join as dj
from dro_join import plots

SLACKS = [0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]
WIDGET = """
<div class="slider">
<label>slack <input type="range" min="0" max="{last}" value="0" autocomplete="off"></label>
{frames}
</div>
<script>
const slider = document.querySelector(".slider input");
slider.oninput = () => {{
  document.querySelectorAll(".slider figure").forEach((frame, k) => {{
    frame.hidden = k != slider.value;
    if (!frame.hidden) slider.ariaValueText = frame.querySelector("figcaption").textContent;
  }});
}};
slider.oninput();
</script>
"""


def tables():
    rng = np.random.default_rng(0)
    y = np.resize([1, -1], 12)
    x = y[:, None] * [2.2, 0] + rng.normal(size=(12, 2)) * [0.7, 0.4]
    x[:6, 1] += 3
    return dj.Auxiliary(x[:6], None), dj.Labeled(x[6:], y[6:], kappa=np.inf)


def draw(solution, curves, k):
    """The adversary of one solution, beside the curves with their k-th points marked."""
    figure = Figure(figsize=(9, 4.8))
    plane, values = figure.subplots(1, 2, width_ratios=[3, 2])
    figure.subplots_adjust(left=0.07, right=0.98, bottom=0.3, top=0.93)  # the same in every frame
    plots.plot_adversary(dj.worst_case(solution.problem, solution.model), ax=plane)
    grid = np.stack(np.meshgrid(np.linspace(-4.5, 4.5, 60), np.linspace(-1.5, 4.5, 40)), axis=-1)
    chance = expit(grid @ solution.model.theta + solution.model.intercept)
    plane.contourf(*grid.T, chance.T, np.linspace(0, 1, 11), cmap="RdBu", alpha=0.25, zorder=0)
    plane.set_aspect("equal", adjustable="box")
    plane.set(xlim=(-4.5, 4.5), ylim=(-1.5, 4.5))
    for (name, curve), style in zip(curves.items(), ["--", "-", ":"], strict=True):
        (line,) = values.plot(SLACKS, curve, style, label=name)
        values.plot(SLACKS[k], curve[k], "o", color=line.get_color())
    values.axvline(SLACKS[k], color="grey", linewidth=0.5)
    values.set(xlabel="slack", ylabel="logistic loss", ylim=(0, None))
    values.spines[["top", "right"]].set_visible(False)
    values.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), frameon=False, fontsize="small")
    return figure


def widget(site):
    """Write the frames into the folder ``site``, and return the HTML that shows them."""
    problem = dj.JoinProblem(*tables())
    exact, relaxed = (dj.solve_path(problem, name, SLACKS) for name in ("exact", "relaxed"))
    below = [one.lower for one in relaxed]
    above = [dj.worst_case(one.problem, one.model).upper for one in relaxed]
    curves = {
        "upper bound: worst case of (5)'s model": above,
        "optimum of (1)": [one.upper for one in exact],
        "lower bound: value of (5)": below,
    }
    (Path(site) / "slider").mkdir(parents=True, exist_ok=True)
    frames = []
    for k, solution in enumerate(exact):
        draw(solution, curves, k).savefig(Path(site) / "slider" / f"{k}.svg")
        theta = ", ".join(f"{entry:.2f}" for entry in solution.model.theta)
        caption = (
            f"Slack {SLACKS[k]:g}: θ = ({theta}). "
            f"Lower bound {below[k]:.3f}, optimum {solution.upper:.3f}, upper bound {above[k]:.3f}."
        )
        frames.append(
            f"<figure{' hidden' * (k > 0)}><figcaption>{caption}</figcaption>"
            f'<img src="slider/{k}.svg" alt="The adversary, the model and the bounds"></figure>'
        )
    return WIDGET.format(last=len(SLACKS) - 1, frames="\n".join(frames))
