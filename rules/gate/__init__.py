"""The gate's decision: a pure function of compact evidence and a policy."""
