"""A recognizer's output for one clip, and the test of whether the quick pass can decide it."""

import json
from dataclasses import dataclass, field

from ttsgauge.asr.cer import compute_cer, find_closest_normalization, is_ending_missing

# The values of the `asr_pass` column.
QUICK_PASS, FULL_PASS, SHORTENED_FULL_PASS = "quick", "full", "full, shortened"
SPLIT_PASS = "split"  # The transcript joins those of the clip's parts.
# The typical range of gate.max_cer. It is fixed, so that changing max_cer loads no model.
LOWEST_MAX_CER, HIGHEST_MAX_CER = 0.1, 0.25
# Each attribute's JSON key in users' transcripts.sqlite. The keys are a file format.
_STORED_KEYS = {
    "text": "text",
    "is_complete": "settled",
    "alternatives": "rivals",
    "prefixes": "shorter",
}


@dataclass(frozen=True)
class Hypothesis:
    """The greedy transcript of a clip, with the transcripts that decoding nearly produced."""

    text: str
    # False if decoding stopped before the end of the clip, or had too many low-margin steps.
    is_complete: bool = True
    # For each low-margin step, the transcript that follows from the runner-up token.
    alternatives: list[str] = field(default_factory=list)
    # `text` truncated before each final word at which the end of speech was probable.
    prefixes: list[str] = field(default_factory=list)

    @classmethod
    def from_bytes(cls, serialized: bytes) -> Hypothesis:
        stored_fields = json.loads(serialized)
        return cls(**{attribute: stored_fields[key] for attribute, key in _STORED_KEYS.items()})

    def to_bytes(self) -> bytes:
        stored_fields = {key: getattr(self, attribute) for attribute, key in _STORED_KEYS.items()}
        return json.dumps(stored_fields, ensure_ascii=False).encode()

    def is_borderline(self, reference: str, language: str) -> bool:
        """Return whether rounding errors could change the gate's decision at a typical max_cer."""
        if not self.is_complete:
            return True
        # Transcripts that differ only in spelling or script count once.
        texts = {
            find_closest_normalization(reference, text, language): text
            for text in (*self.alternatives, *self.prefixes, self.text)
        }.values()
        cer = compute_cer(reference, self.text, language) or 0
        changes = [(compute_cer(reference, text, language) or 0) - cer for text in texts]
        # Several low-margin steps can change the decision together even if none does alone.
        lowest = cer + sum(change for change in changes if change < 0)
        highest = cer + sum(change for change in changes if change > 0)
        may_cross_limit = lowest < highest and highest > LOWEST_MAX_CER
        endings = {is_ending_missing(reference, text, language) for text in texts}
        may_end_early = bool(self.prefixes) or len(endings) > 1
        return (may_cross_limit or may_end_early) and lowest <= HIGHEST_MAX_CER

    def strip_hallucinated_completion(self, reference: str, language: str) -> str:
        """Return whichever of `text` and `prefixes` has the highest CER against `reference`.

        Whisper can hallucinate the end of a truncated sentence, which must not lower its CER.
        """
        return max(
            (self.text, *self.prefixes),
            key=lambda text: compute_cer(reference, text, language) or 0,
        )
