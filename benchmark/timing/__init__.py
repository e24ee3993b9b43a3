"""Side-by-side timings against plain baselines."""
