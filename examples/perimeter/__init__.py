"""Perimeter defence: a team learns when to use which controller by watching an expert."""
