# Systems that cannot be run, and what their own papers report. Nothing here is a ttsgauge measurement.
#
#   group      A claims control of emotion intensity; B does not
#   aliases    other names for the system
#   control    its control interface
#   reason     why it cannot be run (public code and weights as of September 2026)
#   reference  its key in references.yaml
#   summary    `reports` in a line, for the LaTeX tables
#   reports    its paper's evidence; table and figure numbers are the arXiv version's
#   read       what `reports` rests on: the paper's full text (without its plots), or only its abstract

MsEmoTTS:
  group: A
  aliases: [MsEmo-TTS, MsEmo]
  control: strength per syllable, 0 to 1
  reason: no code or weights
  reference: eit_lei2022msemotts
  summary: Higher F0 at higher strength, in plots; no accuracy.
  reports: >-
    F0 curves for six emotions, with every syllable's strength at 0 or at 1 (Fig. 3) and with rising or
    falling strengths (Fig. 4). The authors find higher F0 and longer duration at strength 1 for happiness,
    anger, sadness and surprise. The text gives no accuracy or listening test for strength control.
  read: full text

RA-TTS (Zhu 2019):
  group: A
  aliases: [RA-TTS, RAR-based, RAR, Zhu 2019, Zhu et al. 2019]
  control: relative-attribute strength scalar
  reason: no official code or weights
  reference: eit_zhu2019controlling
  summary: Better controllability, according to its abstract.
  reports: >-
    The abstract says that a continuous scalar, learned by a ranking function, sets the strength, and that
    experiments show better controllability. See the paper for its results: only the abstract was read.
  read: abstract

Mixed-Emotion:
  group: A
  aliases: [Mixed Emotion, MixedEmotion, Mixed Emotions, Mixed_Emotions]
  control: relative-attribute share per emotion
  reason: official code needs TensorFlow 1; linked weights unverified
  reference: eit_zhou2023mixed
  summary: Of four mixtures, the strongest was chosen as best in 40.6–61.7% of trials.
  reports: >-
    In best-worst scaling with 20 listeners (Table III), clips with 0, 30, 60 and 90% of an emotion mixed
    into surprise were chosen as best for that emotion in 8.3, 6.0, 24.8 and 60.9% of trials for angry;
    8.3, 24.0, 27.1 and 40.6% for happy; and 9.0, 9.0, 20.3 and 61.7% for sad. These are four-way choices
    among mixtures, not pairwise intensity accuracies.
  read: full text

EmoDiff:
  group: A
  aliases: [Emo-Diff]
  control: soft-label guidance weight, 0 to 1
  reason: no code or weights
  reference: eit_guo2023emodiff
  summary: Wider intensity range than Mixed-Emotion, by its own classifier.
  reports: >-
    Fig. 2 plots the target emotion's probability as the weight goes from 0 to 1 in steps of 0.2, and the
    authors find a wider range than Mixed-Emotion's. The probability comes from the classifier that also
    guides the synthesis. The text gives no pairwise accuracy or listening test for intensity.
  read: full text

Emovox:
  group: A
  aliases: [Emo-Vox]
  control: relative-attribute intensity scalar (voice conversion)
  reason: released code is incomplete; only pre-training weights are linked
  reference: eit_zhou2023intensity
  summary: Most of 18 listeners chose the highest of three levels as most expressive.
  reports: >-
    In best-worst scaling with 18 listeners over intensities 0.1, 0.5 and 0.9, for angry, happy and sad,
    most chose 0.9 as the most expressive (Fig. 11) and 0.1 as the least (Fig. 10); the percentages are
    given only in those plots. Figs. 8 and 9 show pitch and energy at the three intensities.
  read: full text

EMORL-TTS:
  group: A
  aliases: [EMORL]
  control: global intensity in valence-arousal-dominance space, and local emphasis
  reason: no code or weights
  reference: eit_li2026emorl
  summary: Better intensity differentiation, according to its abstract.
  reports: >-
    The abstract says that the method improves emotion accuracy, the differentiation of intensities and
    the clarity of emphasis. See the paper for its results: only the abstract and opening were read.
  read: abstract

InstructTTS:
  group: B
  aliases: [Instruct-TTS]
  control: style described in words
  reason: no code or weights
  reference: eit_yang2024instructtts
  summary: No intensity test; emotion category probability 69.10–71.42%.
  reports: >-
    The text has no test of intensity control. Table IV measures the emotion's category (sad, happy, angry),
    with an overall classification probability of 69.10% for the mel model and 71.42% for the waveform model.
  read: full text

PromptTTS:
  group: B
  aliases: [Prompt-TTS, PromptTTS 1]
  control: style described in words
  reason: no code or weights
  reference: eit_guo2023prompttts
  summary: No intensity test; emotion category accuracy 91.78% on synthetic data.
  reports: >-
    The text has no test of intensity control. Table 4 gives 91.78% accuracy for the emotion's category, on
    the synthesized version of its data set.
  read: full text

PromptTTS 2:
  group: B
  aliases: [PromptTTS2, Prompt-TTS 2]
  control: voice described in words
  reason: partial code, no TTS weights
  reference: eit_leng2024prompttts2
  summary: No intensity test; controls gender, speed, volume and pitch.
  reports: >-
    The text has no test of intensity control. Table 1 measures control of gender, speed, volume and pitch,
    and not of emotion.
  read: full text
