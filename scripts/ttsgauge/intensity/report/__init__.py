"""The intensity test's documents, figure and audio samples, built from its results."""
