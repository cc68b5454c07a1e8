"""The recording proxy: traffic passes unchanged, and a copy of each chat goes to the ledger."""
