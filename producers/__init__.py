"""How answers get in."""
