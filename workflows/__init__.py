"""Train, scan, evaluate and sweep: plain functions from files to results."""
