"""What a solver hands to the checker, its repair, and the search for the checker's hints."""
