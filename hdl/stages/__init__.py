"""The stages of the data path. Each has a `latency` in cycles."""
