"""Operation tables: the suite, splits and algebraic facts. NumPy only."""
