"""The join of any number of tables (Theorems 5 and 6)."""
