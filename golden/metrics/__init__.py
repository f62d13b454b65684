"""Scoring of models: accuracy, detection metrics and validation splits."""
