"""Decoders for image and video files, one module for each library."""
