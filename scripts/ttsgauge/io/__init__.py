"""Readers of users' files, and the reader and writer of result tables."""
