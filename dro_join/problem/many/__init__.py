"""The join of any number of tables."""
