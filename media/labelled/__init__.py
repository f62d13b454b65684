"""Finding and reading labelled images and their masks."""
