"""Dialogue cases: templates, scripts, criteria and test sets."""
