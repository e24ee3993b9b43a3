"""Filling the blank cells of a table for which there is no answer key."""
