"""The page that `up` serves on loopback, and `/metrics`."""
