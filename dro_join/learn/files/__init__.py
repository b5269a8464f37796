"""Users' files: reading, matching and encoding their columns."""
