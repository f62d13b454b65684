"""The calibration stage: class offsets and the anomaly threshold."""
