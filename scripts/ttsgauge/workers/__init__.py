"""Run a model in a worker process, under the interpreter of its own environment."""
