"""Blind regrade: making a pack, voting on it, settling the votes and reporting on them."""
