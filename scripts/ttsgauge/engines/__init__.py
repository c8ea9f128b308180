"""Speech synthesizers behind one interface: a request in, a stream of audio chunks out."""
