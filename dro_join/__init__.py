"""The distributionally robust data join."""
