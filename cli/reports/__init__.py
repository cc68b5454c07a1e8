"""What `grade` makes of its grades: a summary, JUnit XML and an HTML page."""
