"""From two tables to a model: what the command and the estimators share."""
