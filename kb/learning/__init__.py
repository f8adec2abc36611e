"""Changing what a KB knows: learn, tell, forget and the refit."""
