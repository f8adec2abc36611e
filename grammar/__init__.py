"""Statements to trees to atoms, and treebank files."""
