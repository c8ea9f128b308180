"""Code that runs in a model's own environment, on Python 3.8 or newer, and never imports ttsgauge.

Each adapter has `load_handler(settings)`, which returns the function that handles one request.
"""
