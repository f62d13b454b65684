"""Grid search over designs, and its Pareto front."""
