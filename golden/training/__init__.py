"""The training pipeline, its stages and the jobs that configure it; see pipeline.py."""
