"""Dual repair: from multipliers that miss their conditions slightly to a witness."""
