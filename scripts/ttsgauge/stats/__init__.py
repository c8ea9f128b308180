"""Confidence intervals and percentiles."""
