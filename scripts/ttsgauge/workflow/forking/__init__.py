"""Start local jobs as forks of a process that has already imported their modules."""
