"""What acts on grades: the corpus, the weekly run, the agent loop and campaigns."""
