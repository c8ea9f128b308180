"""`ttsgauge compare`: read two runs of any suite, check budgets, and report."""
