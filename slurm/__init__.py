"""Cluster profiles, and submission of work that is handed over."""
