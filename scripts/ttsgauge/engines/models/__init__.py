"""Published models, each run in a worker process from the user's checkout."""
