"""Engines that call a TTS service. One module per engine, plus the transports that they share."""
