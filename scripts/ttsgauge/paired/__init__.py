"""What the suites share to compare two runs, or two systems of one run."""
