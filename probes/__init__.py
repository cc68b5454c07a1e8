"""Held-out sets, their harness, blind regrade and the leak check."""
