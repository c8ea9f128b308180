"""Errors, logging, credentials, file operations, audio and labels, which every package uses."""
