"""The experiments of the two source papers, and their data."""
