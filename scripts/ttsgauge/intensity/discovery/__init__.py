"""Build a manifest from the paths of the audio files in a directory."""
