"""Metrics and verdicts for recorded case runs."""
