"""Measure how often the CER rejects a right reading, and accepts a wrong one.

    python benchmarks/text_normalization.py NEMO_CHECKOUT WETEXTPROCESSING_CHECKOUT

The checkouts are of NVIDIA/NeMo-text-processing and wenet-e2e/WeTextProcessing, whose tests have
pairs of written and spoken forms. Each form is put in a short sentence. A mismatched pair is a
written form with the next different spoken form of its file, so the two are of the same kind.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

from ttsgauge.asr.cer import compute_cer
from ttsgauge.core.labels import extract_alphanumerics

MAX_CER = 0.15
SENTENCES = {"en": "The answer is {} today.", "zh": "他说的是{}这个。"}
WETEXT_DIRECTORIES = {"en": "english", "zh": "chinese"}

type Pair = tuple[str, str]


def read_pairs(path: Path, separator: str) -> list[Pair]:
    pairs = []
    written = ""
    for line in path.read_text(encoding="utf-8").splitlines():
        if "with_audio" not in path.name:
            written, _, spoken = line.partition(separator)
        elif line.startswith(separator):  # The lines after it are its readings.
            written, spoken = line.removeprefix(separator), ""
        else:
            spoken = line
        if written.strip() and spoken.strip():
            pairs.append((written.strip(), spoken.strip()))
    return pairs


def iterate_pair_lists(
    nemo: Path, wetext: Path, language: str, *, is_inverse: bool
) -> Iterator[list[Pair]]:
    """Yield the (written, spoken) pairs of each test file."""
    task = "inverse_text_normalization" if is_inverse else "text_normalization"
    nemo_directory = nemo / "tests/nemo_text_processing" / language / f"data_{task}"
    wetext_directory = wetext / ("itn" if is_inverse else "tn") / WETEXT_DIRECTORIES[language]
    for directory, separator in ((nemo_directory, "~"), (wetext_directory / "test/data", "=>")):
        for path in sorted(directory.glob("*.txt")):
            if "cased" not in path.name:  # Such a file repeats another with capitals.
                pairs = read_pairs(path, separator)
                yield [pair[::-1] for pair in pairs] if is_inverse else pairs


def mismatch_pairs(pairs: list[Pair]) -> Iterator[Pair]:
    for index, (written, _) in enumerate(pairs):
        # Neither form of the other pair may be one that this written form also has.
        key = extract_alphanumerics(written)
        own_forms = {
            extract_alphanumerics(spoken)
            for other, spoken in pairs
            if extract_alphanumerics(other) == key
        }
        for _, spoken in pairs[index + 1 :] + pairs[:index]:
            if extract_alphanumerics(spoken) not in own_forms:
                yield written, spoken
                break


def is_accepted(reference: str, transcript: str, language: str) -> bool:
    sentence = SENTENCES[language]
    cer = compute_cer(sentence.format(reference), sentence.format(transcript), language)
    return cer is not None and cer <= MAX_CER


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("nemo", type=Path)
    parser.add_argument("wetext", type=Path)
    parser.add_argument("--verbose", action="store_true", help="print each wrong decision")
    parser.add_argument(
        "--inverse", action="store_true", help="use the tests of inverse normalization"
    )
    arguments = parser.parse_args()
    for language in SENTENCES:
        pair_lists = list(
            iterate_pair_lists(
                arguments.nemo, arguments.wetext, language, is_inverse=arguments.inverse
            )
        )
        matched = [pair for pairs in pair_lists for pair in pairs]
        mismatched = [pair for pairs in pair_lists for pair in mismatch_pairs(pairs)]
        for label, pairs, expected in (
            ("rejected, written reference", matched, True),
            ("rejected, spoken reference", [pair[::-1] for pair in matched], True),
            ("mismatched and accepted, written reference", mismatched, False),
            ("mismatched and accepted, spoken reference", [p[::-1] for p in mismatched], False),
        ):
            start = time.process_time()
            errors = [pair for pair in pairs if is_accepted(*pair, language) != expected]
            milliseconds = 1000 * (time.process_time() - start) / len(pairs)
            print(
                f"{language} {label}: {len(errors)} of {len(pairs)}, "
                f"{len(errors) / len(pairs):.1%} ({milliseconds:.1f} ms a pair)"
            )
            if arguments.verbose:
                for reference, transcript in errors:
                    print(f"    {reference} => {transcript}")


if __name__ == "__main__":
    main()
