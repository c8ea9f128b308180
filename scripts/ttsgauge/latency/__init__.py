"""The streaming latency benchmark: first-chunk latency, real-time factor and underruns."""
