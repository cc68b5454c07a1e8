"""Research campaigns: claims are graded by an evaluator that was fixed before any run."""
