"""Design files, model files and their serialization."""
