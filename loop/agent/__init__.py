"""The agent loop: a coding agent edits, and a ruler that it cannot see decides."""
