"""Anomaly detection: training on good images only, and listing the defects found."""
