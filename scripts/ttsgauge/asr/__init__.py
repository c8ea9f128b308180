"""Speech recognition, and the character error rate of its transcripts."""
