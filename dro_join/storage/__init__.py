"""Versioned JSON files for problems, models and solutions."""
