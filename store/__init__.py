"""The home, its key and its SQLite files."""
