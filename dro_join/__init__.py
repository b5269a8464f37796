"""The distributionally robust data join, with bounds that can be rechecked.

Names load on first use, so that ``import dro_join`` imports no numerical library.
"""

import importlib
from typing import Any

from dro_join.version import __version__ as __version__

_HOMES = {
    "certificate.adversary": ["Distribution"],
    "certificate.check": ["Verification", "verify"],
    "certificate.infeasible": ["Infeasibility"],
    "certificate.interval": ["Audit"],
    "certificate.solution": ["Solution", "Status"],
    "corpus.answers": ["Answer"],
    "corpus.harness": ["assert_solver", "validate"],
    "corpus.instances": ["Instance", "reference_set"],
    "corpus.reports": ["Outcome", "Report"],
    "driver.audits": ["Bootstrap", "audit", "audit_path", "bootstrap_audit"],
    "driver.comparison": ["Comparison", "cross_validate_solver"],
    "driver.frozen": ["Objective", "evaluate", "prove_infeasible", "worst_case"],
    "driver.settings": ["Conic", "Fast", "PGD"],
    "driver.solving": ["programs", "solve", "solve_path"],
    "errors": ["ConvergenceWarning", "InfeasibleError", "InputError", "SeparationWarning"],
    "estimators.classifiers": ["DataJoinClassifier"],
    "estimators.fair": ["FairDataJoinClassifier"],
    "estimators.sparse": ["SparseRobustClassifier", "SparseRobustRegressor"],
    "estimators.stacking": ["JoinSplit", "stack_tables"],
    "monitor": ["Progress"],
    "problem.balls": ["Feasibility", "feasibility"],
    "problem.formulations": ["Exact", "Matched", "Relaxed"],
    "problem.inputs": ["Auxiliary", "Labeled"],
    "problem.model": ["Model"],
    "problem.problems": ["FairProblem", "JoinProblem"],
    "sparse.driver": ["sparse_path"],
    "sparse.problem": ["SparseProblem"],
    "sparse.settings": ["ADMM"],
    "storage.documents": ["load", "save"],
}
_HOME = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
