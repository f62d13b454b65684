"""The training stages for samples that are feature vectors."""
