"""Any number of tables: their presolve, and whether their balls meet."""
