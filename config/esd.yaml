# The full study on ESD: 30 test sentences x 4 emotions x 3 tiers a system, with scales fitted on ESD.
# Paths are relative to the directory that you run in.
# `ttsgauge path docs/models.md` prints the location of the page on the models, and
# `ttsgauge path docs/configuration.md` that of the page on every key.
#
#   ttsgauge setup          # gets the models, and lists what you must supply
#   ttsgauge study --trial  # one sentence of each
#   ttsgauge study          # the study
#
# These read config/config.yaml. If this file has another name, add it with --configfile.
#
# To use an environment that you have, give that system `python: path/to/bin/python`. To leave a
# system out, give it `enabled: false`.
study: esd

corpus:
  type: esd
  path: data/ESD # either release, as unpacked
  speakers: {en: "0011", zh: "0001"} # whose sentences and voice are used; keep the quotes

emotions: [angry, happy, sad, surprise]

gate:
  model: {en: large-v3, zh: paraformer-zh} # or, for zh, a Whisper model such as large-v3
  decoding: full # plain Whisper on every clip, so that the CER is comparable with papers
  paraformer:
    model: funasr/paraformer-zh
    # python: path/to/bin/python

# arousal downloads audEERING's model, which is for non-commercial use only.
judges: [ra, arousal, graded, loudness]
primary_judge: ra # the study's protocol; a finding that graded contradicts is not declared

# Predicted MOS, speaker similarity, F0, speaking rate and loudness. For another speaker encoder,
# write quality: {speaker_model: microsoft/wavlm-base-plus-sv}.
quality: true

systems:
  # Your own model: a function as here, a command, or a manifest of clips. See
  # `ttsgauge path docs/systems.md`.
  ours:
    engine: python
    python: my_model/.venv/bin/python
    function: my_model/infer.py:synthesize
    files: [my_model/checkpoints]
    language: [en, zh] # a row for each; systems are compared within a language
    knob: alpha
    tiers: [0.5, 0.75, 1.0]
    extra_knobs: [0.25, 1.5]
    group: A
    highlight: true

  # Group A claims control of intensity. A model with `language: en` speaks only English.
  EmoKnob:
    engine: emoknob
    language: en
    checkout: models/emoknob
    weights: models/metavoice
    vocoder: models/multiband-diffusion
    codec: models/encodec
    enhancer: models/DeepFilterNet3
    directions: corpus # or shipped, for its authors' own
  EmoSphere++:
    engine: emospherepp
    language: en
    checkout: models/EmoSpherepp
    weights: models/emospherepp-checkpoint # a manual download
    vocoder: models/hifigan-16k
    nltk_data: models/nltk_data
    speaker_encoder: models/wavlm-base-sv
    emotion_encoder: models/emotion2vec_plus_base
    tiers: [0.1, 0.5, 0.9]
  EmoSphere-TTS:
    engine: emosphere_tts
    language: en
    checkout: models/EmoSphere-TTS
    weights: models/emosphere-tts-checkpoint # a manual download
    vocoder: models/hifigan-16k
    nltk_data: models/nltk_data
    tiers: [0.1, 0.5, 0.9]
  IndexTTS2:
    enabled: false
    engine: indextts2 # or indextts2_http, with a url in place of the paths
    language: [en, zh]
    checkout: models/index-tts
    weights: models/IndexTTS-2
  Chatterbox:
    enabled: false
    engine: chatterbox
    language: en
    checkout: models/chatterbox
    weights: models/chatterbox-weights

  # Group B has no intensity input. Where it takes a prompt, the tiers are slightly / moderately /
  # very, or 有点 / 比较 / 非常.
  CosyVoice3:
    engine: cosyvoice3
    language: [en, zh]
    checkout: models/CosyVoice
    weights: models/Fun-CosyVoice3-0.5B
    tiers: prompts
  EmotiVoice:
    engine: emotivoice
    language: [en, zh]
    checkout: models/EmotiVoice
    weights: models/emotivoice-weights
    simbert: models/simbert
    nltk_data: models/nltk_data
    tiers: prompts
  VALL-E X:
    engine: vallex
    language: [en, zh]
    checkout: models/VALL-E-X
    weights: models/vallex-checkpoint.pt
    codec: models/encodec.th
    vocoder: models/vocos

# Each keeps a row, with its citation and what its paper reports. If you have clips from one, add it
# above under the same name, as in `EmoDiff: {manifest: emodiff.csv}`, and it is measured instead.
cannot_run:
  - MsEmoTTS
  - RA-TTS (Zhu 2019)
  - Mixed-Emotion
  - EmoDiff
  - Emovox
  - EMORL-TTS
  - InstructTTS
  - PromptTTS
  - PromptTTS 2
