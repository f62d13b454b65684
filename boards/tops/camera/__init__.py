"""A parallel camera in, and video out with a colour overlay of the labels; see docs/camera.md."""
