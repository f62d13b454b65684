"""The cores, assembled from the stages, with their registers and stream formats."""
