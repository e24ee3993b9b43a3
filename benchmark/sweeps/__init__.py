"""Grids of runs: reading them, planning them and working through them."""
