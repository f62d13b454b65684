"""Generic components that do not depend on discriminators."""
