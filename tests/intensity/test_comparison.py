import math

import pandas as pd

from tests.support.intensity import FALLING, RISING, build_clips, compute_comparisons


def test_compares_only_shared_pairs():
    rows = compute_comparisons(
        a=build_clips([RISING] * 12 + [FALLING] * 5),
        b=build_clips([RISING] * 3 + [FALLING] * 9 + [(None,) * 3] * 5),
        c=build_clips([RISING] * 9),
        d=build_clips([(1,)] * 12),
    )
    assert (rows["ab"].value, rows["ab"].n, rows["ab"].clusters) == (0.75, 36, 12)
    assert rows["ab"].low > 0
    assert (math.isnan(rows["ac"].value), rows["ac"].clusters) == (True, 9)
    assert (list(rows), rows["ab"].comparisons) == (["ab", "ac", "bc"], 1)


def test_matches_sentences_by_normalized_text_across_speakers():
    def build_speaker_clips(triples, speaker, text_template):
        clips = build_clips(triples, speaker=speaker)
        texts = clips["sentence"].map(text_template.format)
        return clips.assign(text=texts, sentence=speaker + clips["sentence"])

    one_speaker = build_speaker_clips([RISING] * 10, "x", "Line {}.")
    two_speakers = pd.concat(
        [
            build_speaker_clips([RISING] * 10, "y", "line {}"),
            build_speaker_clips([FALLING] * 10, "z", "LINE {}"),
        ]
    )
    row = compute_comparisons(a=one_speaker, b=two_speakers)["ab"]
    assert (row.value, row.clusters) == (0.5, 10)


def test_compares_only_within_a_language():
    english = build_clips([RISING] * 10)
    chinese = english.assign(language="zh")
    rows = compute_comparisons(a=english, b=chinese, c=english, d=chinese)
    assert (list(rows), rows["bd"].comparisons) == (["ac", "bd"], 2)
