"""Modified copies of clips, for fitting rankers and for measuring their channel response."""
