"""Exported programs are read back and solved.

MOSEK's reader is used too where it is installed; reading needs no licence.
"""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import Bounds

import dro_join as dj
from dro_join.dcp.cbf import as_cbf
from dro_join.problem.support import Support
from tests.dcp.problems import CASES, build
from tests.modeling.problems import load_general

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


def read_plainly(path):
    """(c, c₀, A, b, cones), where a cone is (name, size, the power cone's exponent)."""
    lines = "".join(line for line in path.read_text().splitlines(True) if line[0] != "#")
    parts = {part[0]: part[1:] for part in map(str.splitlines, lines.split("\n\n"))}
    assert (parts["VER"], parts["OBJSENSE"]) == (["3"], ["MIN"])
    n, m = int(parts["VAR"][0].split()[0]), int(parts["CON"][0].split()[0])

    def dense(keyword, *shape):
        array, (count, *entries) = np.zeros(shape), parts.get(keyword, ["0"])
        assert int(count) == len(entries)
        for *index, value in map(str.split, entries):
            array[tuple(map(int, index))] = float(value)
        return array

    cones = []
    for name, size in map(str.split, parts["CON"][1:]):
        power = float(parts["POWCONES"][2 + 3 * int(name[1:-4])]) if name[0] == "@" else None
        cones.append((name.split(":")[-1], int(size), power))
    c, a, b = dense("OBJACOORD", n), dense("ACOORD", m, n), dense("BCOORD", m)
    return c, float(parts["OBJBCOORD"][0]), a, b, cones


def read_with_mosek(path):
    mosek = pytest.importorskip("mosek")
    task, kinds = mosek.Task(), mosek.domaintype
    task.readdata(str(path))
    assert task.getobjsense() == mosek.objsense.minimize
    assert task.getnumcon() == 0
    names = {
        kinds.rzero: "L=", kinds.rplus: "L+", kinds.quadratic_cone: "Q",
        kinds.primal_exp_cone: "EXP", kinds.primal_power_cone: "POW",
    }  # fmt: skip
    cones = []
    for domain in map(task.getaccdomain, range(task.getnumacc())):
        name = names[task.getdomaintype(domain)]
        power = task.getpowerdomainalpha(domain) if name == "POW" else None
        cones.append((name, task.getdomainn(domain), power and power[0] / sum(power)))
    (row, column, value), c = task.getaccftrip(), np.array(task.getc())
    b = np.array(task.getaccgvector())
    a = sparse.coo_array((value, (row, column)), shape=(len(b), len(c))).toarray()
    return c, task.getcfix(), a, b, cones


def solve(c, constant, a, b, cones):
    """The optimum, with each cone as CBF and MOSEK both define it."""
    x, first, rules = cp.Variable(len(c)), 0, []
    image, exponential = sparse.csr_array(a) @ x + b, []
    for name, size, power in cones:
        z, first = image[first : first + size], first + size
        if name == "EXP":  # z₀ ≥ z₁·exp(z₂/z₁)
            exponential.append(np.arange(first - 3, first))
        elif name == "POW":
            rules.append(cp.PowCone3D(z[0], z[1], z[2], power))
        else:
            rules.append(cp.SOC(z[0], z[1:]) if name == "Q" else {"L=": z == 0, "L+": z >= 0}[name])
    if exponential:
        rules.append(cp.ExpCone(*(image[k] for k in np.transpose(exponential)[::-1])))
    program = cp.Problem(cp.Minimize(c @ x + constant), rules)
    return program.solve("CLARABEL", max_step_fraction=0.8), x.value


QUICK = [("join", "matched"), ("huber", "exact")]


@pytest.mark.parametrize("read", [read_plainly, read_with_mosek])
@pytest.mark.parametrize(
    "case",
    [pytest.param(case, marks=[] if case in QUICK else [pytest.mark.slow]) for case in CASES],
    ids=" ".join,
)
def test_the_file_has_the_certified_value(case, read, tmp_path):
    problem, path = build(*case), tmp_path / "a.cbf"
    values = {}
    for branch, program in dj.programs(problem, case[1]).items():
        program.write(path)
        values[branch] = solve(*read(path))[0]
    solution = dj.solve(problem, case[1], solver="conic" if "norm 3" in case else "fast")
    for branch, part in (solution.branches or {"exact": solution}).items():
        assert part.lower - 1e-6 <= values[branch] <= part.upper + 1e-6


def test_comments_locate_the_variables(tmp_path):
    program, path = dj.programs(build("join", "matched"), "matched")["P"], tmp_path / "a.CBF"
    program.write(str(path))
    x, lines = solve(*read_plainly(path))[1], path.read_text().splitlines()
    program.cvxpy.solve("CLARABEL")
    for name in ("theta", "intercept"):
        (place,) = (line.split("[")[1][:-1] for line in lines if line.startswith(f"# {name}: "))
        found = x[slice(*map(int, place.split(":")))]
        assert found == pytest.approx(np.ravel(program.variables[name].value), abs=1e-3)


def test_a_constant_in_the_objective_is_kept(tmp_path):
    x = cp.Variable()
    (tmp_path / "a.cbf").write_text(as_cbf(cp.Problem(cp.Minimize(x + 5), [x >= 2]), "x", {}))
    assert solve(*read_plainly(tmp_path / "a.cbf"))[0] == pytest.approx(7)


def test_a_failed_write_changes_nothing(tmp_path, monkeypatch):
    program, path = dj.programs(build("join", "matched"), "matched")["A"], tmp_path / "a.cbf"
    for name in ("a.mps", "a", "a.cbf.gz"):
        with pytest.raises(dj.InputError, match=r"not end in \.cbf"):
            program.write(tmp_path / name)
    with pytest.raises(FileNotFoundError, match=r"absent.a\.cbf"):
        program.write(tmp_path / "absent" / "a.cbf")

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    path.write_text("before")
    monkeypatch.setattr("os.replace", full_disk)
    with pytest.raises(OSError, match="No space"):
        program.write(path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "before")


@pytest.mark.slow
@pytest.mark.parametrize("read", [read_plainly, read_with_mosek])
@pytest.mark.parametrize(
    ("name", "formulation", "changes"),
    [
        ("rsome_hinge", "exact", {"norm": 3, "l2": 0.1}),
        ("rsome_hinge", "exact", {"norm": 1, "l1": 0.1, "support": Support(lower=-2)}),
        ("huber", "matched", {"constraints": Bounds(0.5, 1)}),
    ],
)
def test_a_general_join_keeps_its_value(name, formulation, changes, read, tmp_path):
    problem = load_general(name, **changes)[0].with_slack(0.1, formulation=formulation)
    program, *_ = dj.programs(problem, formulation).values()
    program.write(tmp_path / "a.cbf")
    value = solve(*read(tmp_path / "a.cbf"))[0]
    assert value == pytest.approx(program.cvxpy.solve("CLARABEL"), abs=1e-6)
