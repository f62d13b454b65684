"""The papers' experiments, from settings and files to results and figures."""
