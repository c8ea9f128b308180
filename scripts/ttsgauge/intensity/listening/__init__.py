"""The intensity test with people as the judges: its page, and what their answers show."""
