"""The scikit-learn estimators, and the preparation of their training data."""
