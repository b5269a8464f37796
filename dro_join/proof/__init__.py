"""The checker: a stored document in, a verdict out. It is the only code that states a bound.

It imports nothing but NumPy, SciPy and python-flint, and works when copied alone. docs/format.md
describes what it reads. docs/certificate.md is its proof, and "Lemma n" refers to that page.

All on which a bound depends is exact, or rests on ``arithmetic.py``. Plain floating point appears
only where any result would do, as any evidence from a solver would, and is then called a *hint*.
"""

from .digest import digest
from .verdict import Verdict, check

__all__ = ["Verdict", "check", "digest"]
