"""Users' files, read into rows and then into answers."""
