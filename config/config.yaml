# The demo: one Piper voice behind four knobs whose true effect is known.
# Another config replaces this one entirely. For every key, read the page that
# `ttsgauge path docs/configuration.md` prints.
study: demo

# The scale that ships with ttsgauge has these three. Surprise needs a corpus, such as ESD.
emotions: [angry, happy, sad]

# Without this, the sentences that ship with ttsgauge are used.
# sentences: my_sentences.txt

gate:
  model: base # quick, for the demo; the default is small
  max_cer: 0.15

judges: [ra, graded, loudness]

# Predicted MOS, speaker similarity, F0, speaking rate and loudness. See
# `ttsgauge path docs/quality.md`.
quality: true

systems:
  piper-prosody: # really changes pitch, pitch range, tempo and vocal effort
    engine: piper
    knob: prosody
    tiers: [0.2, 0.6, 1.0]
    group: A
  piper-no-knob: # ignores the tier; only the seed differs
    engine: piper
    knob: none
    tiers: [0.2, 0.6, 1.0]
    group: B
    control: none, the tier is ignored
  piper-volume: # only gets louder
    engine: piper
    knob: volume
    tiers: [0.35, 0.6, 1.0]
    share_seeds: true # the same synthesis at every tier, so that nothing else differs
    group: B
  piper-eq: # only gets brighter: a treble boost
    engine: piper
    knob: eq
    tiers: [0.2, 0.4, 0.6]
    share_seeds: true
    group: B

# Streaming latency of the local engines. piper_stream is given a clause at a time. See
# `ttsgauge path docs/latency.md`.
latency:
  repeats: 1 # quick, for the demo; the default is 3
  vendors:
    piper:
    piper_stream:
    espeak: {language: en, optional: true} # left out unless espeak-ng is installed

# The bundled templates are synthesized by Piper, and played against our small reference agent. See
# `ttsgauge path docs/dialogue.md`.
dialogue: {}
