"""Feature extraction for the judges."""
