"""Scales: rankers, calibration anchors and validity."""
