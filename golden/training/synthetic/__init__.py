"""Synthetic training data: anomalies, gross faults and negatives."""
