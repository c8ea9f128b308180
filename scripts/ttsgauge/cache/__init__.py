"""Content-addressed results, model weights and change detection."""
