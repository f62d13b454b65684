"""Validation splits and cross-validation folds, without leakage between near-identical images."""
