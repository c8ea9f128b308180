"""The client that plays cases against an agent in real time."""
