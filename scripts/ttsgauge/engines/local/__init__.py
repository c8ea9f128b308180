"""Engines that run in this process or as a system program."""
