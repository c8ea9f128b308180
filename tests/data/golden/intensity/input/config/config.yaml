study: golden <1>
emotions: [angry, sad, surprise]
sentences:
  - The kettle is on.
  - We took the late bus.
  - Her coat was green.
  - The door was open.
  - He sold the old car.
  - It rained all day.
  - They met at noon.
  - The shop is closed.
  - She read the letter.
  - Our train is late.
gate: {enabled: false}
judges: [ra, loudness]
cannot_run: [MsEmoTTS]
systems:
  <b>rising</b> & _v2*:
    engine: python
    function: tts.py:synthesize
    options: {slope: 1}
    tiers: [0.2, 0.5, 0.8]
    extra_knobs: [0, 1]
    gpu: false
    group: A
    highlight: true
  flat:
    engine: python
    function: tts.py:synthesize
    options: {slope: 0}
    tiers: [0.2, 0.5, 0.8]
    emotions: [angry, sad]
    gpu: false
    group: B
    control: none | the knob is ignored
  recorded:
    manifest: recorded/clips.csv
  disabled:
    engine: mock
    enabled: false
