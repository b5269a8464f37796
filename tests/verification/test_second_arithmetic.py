"""The second checker's intervals hold the exact results, computed here in 4000 bits."""

import json

import numpy as np
import pytest
from flint import arb, ctx

from tests.core.marks import first_is_quick
from tests.verification.javascript import EXTERNAL, needs_node, node

SCRIPT = """
const [folder, call, file] = process.argv.slice(1);
const parts = ["interval", "functions", "whole", "correction"];
const scope = Object.assign({}, ...parts.map((part) => require(`${folder}/${part}.js`)));
const f = new Function(...Object.keys(scope), `return (x, y) => ${call}`)(...Object.values(scope));
console.log(JSON.stringify(require(file).map(([x, y]) => f(x, y))));
"""
LOGISTIC = "lossOf('logistic')"
# Two pulls, x and y. The second changes so that entry 0 of g, x + 3y, is 0.
CORRECTED = "corrected([{pull:x, room:0, z:[[1], [y, 1]]}, {pull:y, room:1, z:[[3]]}], 2, [0])"
# For each call: the largest power of ten in its inputs, and the exact result.
CASES = {
    "add(x, y)": (300, lambda x, y: x + y),
    "sub(x, y)": (3, lambda x, y: x - y),
    "mul(x, y)": (153, lambda x, y: x * y),
    "mul(mul(x, 1e-200), y)": (100, lambda x, y: x * arb(1e-200) * y),
    "mul(div(x, 3), div(y, 7))": (3, lambda x, y: x * y / 21),
    "div(x, abs(y))": (150, lambda x, y: x / abs(y)),
    "sqrt(abs(x))": (300, lambda x, y: abs(x).sqrt()),
    "sum([x, y, -x])": (20, lambda x, y: y),
    "dot([x, y, 0.1], [y, -x, y])": (5, lambda x, y: arb(0.1) * y),
    "quotient(...wholes([[x], [Math.abs(y)]]).values)": (150, lambda x, y: x / abs(y)),
    f"{CORRECTED}.pulls[1]": (150, lambda x, y: -x / 3),
    f"{CORRECTED}.g[1]": (150, lambda x, y: x * (y + 1)),
    "exp(div(x, 3))": (3, lambda x, y: (x / 3).exp()),
    f"{LOGISTIC}.f(div(x, 3))": (4, lambda x, y: (x / 3).exp().log1p()),
    "norm([x, y], 2)": (200, lambda x, y: (x * x + y * y).sqrt()),
    "norm([x, y], dualOf(3))": (9, lambda x, y: (abs(x) ** 1.5 + abs(y) ** 1.5) ** (arb(2) / 3)),
}


def enclosures(call, inputs, folder):
    (folder / "inputs.json").write_text(json.dumps(inputs.tolist()))
    done = node("-e", SCRIPT, EXTERNAL / "checker", call, folder / "inputs.json")
    assert not done.stderr, done.stderr
    return json.loads(done.stdout, parse_int=float)


@pytest.fixture(autouse=True)
def many_bits(monkeypatch):
    monkeypatch.setattr(ctx, "prec", 4000)


@needs_node
@first_is_quick("call", CASES)
def test_results_are_enclosed_tightly(call, tmp_path):
    power, exact = CASES[call]
    rng = np.random.default_rng(0)
    inputs = rng.choice([-1, 1], (300, 2)) * 10 ** rng.uniform(-power, power, (300, 2))
    for (x, y), found in zip(inputs, enclosures(call, inputs, tmp_path), strict=True):
        value = exact(arb(x), arb(y))
        assert arb(found["lo"]) <= value <= arb(found["hi"]), (x, y)
        assert found["hi"] - found["lo"] <= 1e-11 * abs(float(value)) + 1e-290, (x, y)


@needs_node
def test_the_entropy_is_bounded_below(tmp_path):
    small = 10 ** np.random.default_rng(0).uniform(-15, 0, (150, 2))
    inputs = np.vstack([small, 1 - small])
    for (b, _), found in zip(inputs, enclosures(f"{LOGISTIC}.H(x)", inputs, tmp_path), strict=True):
        exact = -arb(b) * arb(b).log() - (1 - arb(b)) * (1 - arb(b)).log()
        assert exact - 1e-14 <= arb(found) <= exact, b
