"""Judges of emotion intensity, with their features and scales."""
