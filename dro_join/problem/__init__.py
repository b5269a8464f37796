"""Validated problems, models and feasibility."""
