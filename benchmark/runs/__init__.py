"""One run: its configuration, its folder, its training and its record."""
