"""Asking a KB in Prolog: its mirror there, its names, and proofs."""
