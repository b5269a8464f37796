"""The paper's problems as CVXPY programs, written out pair by pair.

``exact`` has (1), ``join`` has (5) and (9), ``fair`` has (10) and (15), and ``one_ball`` the sparse
problem. They share no code with the solvers or with PGD, so agreement with those is evidence.
"""
