"""Agents under test, and the reference agent."""
