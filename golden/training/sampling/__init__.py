"""The sampling stage: augmented tiles of the training images, encoded as addresses."""
