"""Confidence intervals for a gap between groups, from two tables that share no row."""
