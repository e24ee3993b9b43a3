"""Lightning modules and their mathematics."""
