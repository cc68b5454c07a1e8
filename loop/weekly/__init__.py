"""The weekly run: corpus, training, shadow traffic, probes, regrade, verdict and release."""
