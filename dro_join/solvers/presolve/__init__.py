"""Presolve: from a problem to the arrays that the solvers see, and the way back."""
