"""A goal's plan: its ground program, with what the KB knows of each attempt."""
