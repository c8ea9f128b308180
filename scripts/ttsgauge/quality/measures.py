"""The names, titles and units of the quality measures."""

import math
from typing import NamedTuple

MOS, SPEAKER_SIMILARITY, CER = "mos", "speaker_similarity", "cer"
F0_LEVEL, F0_RANGE = "f0_level", "f0_range"
SPEAKING_RATE, LOUDNESS_LEVEL = "speaking_rate", "loudness_level"


class Measure(NamedTuple):
    title: str
    unit: str
    decimals: int  # in reports
    bounds: tuple[float, float]  # of its possible values


# By column of eit_clips.csv, which is also the `judge` of their rows in eit_summary.csv.
MEASURES = {
    MOS: Measure("Predicted MOS", "", 2, (1, 5)),
    SPEAKER_SIMILARITY: Measure("Speaker similarity", "", 3, (-1, 1)),
    CER: Measure("CER", "", 3, (0, math.inf)),
    F0_LEVEL: Measure("F0 level", "Hz", 0, (0, math.inf)),
    F0_RANGE: Measure("F0 range", "semitones", 1, (0, math.inf)),
    SPEAKING_RATE: Measure("Speaking rate", "syllables/s", 2, (0, math.inf)),
    LOUDNESS_LEVEL: Measure("Loudness", "LUFS", 1, (-math.inf, math.inf)),
}
# The numeric columns that the `quality` option adds. The gate adds CER.
QUALITY_COLUMNS = tuple(name for name in MEASURES if name != CER)

# The column that says what a clip's speaker similarity is measured against, or is empty.
SPEAKER_REFERENCE = "speaker_reference"
# In order of preference: neutral clips, the recording that the system clones, and weak clips.
NEUTRAL_REFERENCE, PROMPT_REFERENCE, WEAK_REFERENCE = "neutral", "prompt", "weak"
