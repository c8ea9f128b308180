# Whole against segmented text, for the local engines: is the predicted latency gain right?
# Run, on an idle machine: ttsgauge study --configfile benchmarks/cutting.yaml
study: cutting
results: results/cutting
gate: {enabled: false} # so that every text is timed
latency:
  repeats: 5
  vendors:
    piper:
    piper_stream:
    espeak:
    espeak_stream:
