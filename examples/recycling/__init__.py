"""A simulated recycling company whose plants learn from each other."""
