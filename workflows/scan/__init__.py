"""Labeling image and video files with any engine."""
