"""Build a listening test: the blinded audio, the page that plays it, and its key."""

import hashlib
import json
import math
from dataclasses import dataclass
from itertools import combinations, cycle, islice
from pathlib import Path
from string import Template

import pandas as pd

from ttsgauge.core.audio import Samples
from ttsgauge.core.errors import UserError
from ttsgauge.core.filesystem import clear_directory, track_files, write_atomically
from ttsgauge.core.hashing import compute_digest, list_files_recursively
from ttsgauge.core.logging import get_logger
from ttsgauge.core.progress import format_count, iter_batches
from ttsgauge.intensity.listening import stimuli
from ttsgauge.intensity.listening.config import ListeningConfig
from ttsgauge.intensity.listening.design import (
    StimulusSet,
    sample_stimulus_sets,
    select_clips,
    split_into_parts,
)
from ttsgauge.intensity.listening.key import NAME_LENGTH, ClipIdentity, ListeningKey, Pair
from ttsgauge.intensity.listening.terms import (
    ATTENTION_CHECK_COUNT,
    MIN_LISTENERS,
    STATIC_DIRECTORY,
)

logger = get_logger(__name__)

SECONDS_PER_ANSWER = 2.5


@dataclass(frozen=True)
class ListeningTest:
    key: ListeningKey
    audio: dict[str, bytes]  # WAV files, by blinded name
    html: str
    minutes: int  # that a listener needs
    warnings: list[str]


def build_listening_test(clips: pd.DataFrame, config: ListeningConfig, seed: int) -> ListeningTest:
    """Build a test from `clips`, which has the columns of eit_clips.csv.

    Raise UserError if no sentence has two tiers that pass the gate.
    """
    selected_clips = select_clips(clips, config)
    stimulus_sets = list(sample_stimulus_sets(selected_clips, config.sentences, seed))
    if not stimulus_sets:
        raise UserError(
            "There is nothing for listeners to compare: no sentence has two tiers that pass the "
            "gate. See the reasons in eit_clips.csv."
        )
    key, audio = _blind_stimuli(stimulus_sets, config.max_pairs)
    minutes = _estimate_minutes(key, audio)
    html = _render_page(key, config.language or "en", minutes)
    warnings = _describe_shortfalls(selected_clips, stimulus_sets, config.sentences)
    return ListeningTest(key, audio, html, minutes, warnings)


def write_listening_test(
    test: ListeningTest, config: ListeningConfig, page_path: Path
) -> list[Path]:
    """Write the key, `page_path` and its audio, and log the next steps.

    Return the files without which the page is incomplete: the key's, then the audio's.
    """
    # The key is written first, because answers cannot be unblinded without it.
    with track_files(None):  # The key is untracked, so that no run can delete it.
        key_file = test.key.write_file(Path(config.keys))
    Path(config.answers).mkdir(parents=True, exist_ok=True)
    audio_files = _write_audio(test.audio, page_path.parent / "audio")
    write_atomically(page_path, test.html)
    foreign_file_warnings = [
        f"{file} is not part of the test. Remove it before you send the directory."
        for file in list_files_recursively(page_path.parent)
        if file != page_path and file not in audio_files
    ]
    lines = [*test.warnings, *foreign_file_warnings, *_describe_next_steps(test, config, page_path)]
    logger.info("\n".join(lines))
    return [key_file, *audio_files]


def _blind_stimuli(
    stimulus_sets: list[StimulusSet], max_pairs: int
) -> tuple[ListeningKey, dict[str, bytes]]:
    """Return the key, and each stimulus as a WAV file under its blinded name."""
    audio: dict[str, bytes] = {}

    def add_stimulus(samples: Samples, *salt: object) -> str:
        """Store `samples` under a blinded name, hashed with a `salt` that listeners lack."""
        content = stimuli.encode_stimulus(samples)
        name = compute_digest(hashlib.sha256(content).hexdigest(), salt)[:NAME_LENGTH]
        audio[name] = content
        return name

    clips: dict[str, ClipIdentity] = {}
    pairs: list[Pair] = []
    for [stimulus_set] in iter_batches(stimulus_sets, 1, "listening test", "sentences"):
        signals = stimuli.read_loudness_matched(stimulus_set.files)
        names = list(map(add_stimulus, signals, stimulus_set.clips, strict=True))
        clips |= dict(zip(names, stimulus_set.clips, strict=True))
        pairs += combinations(names, 2)

    checks = []
    shuffled_sets = sorted(
        stimulus_sets, key=lambda stimulus_set: compute_digest(stimulus_set.clips)
    )
    for check_index, source_set in enumerate(islice(cycle(shuffled_sets), ATTENTION_CHECK_COUNT)):
        # Listeners can recognize a check's source, so its tier must be blinded too.
        tier_index = int(compute_digest("tier", source_set.clips, check_index), 16) % len(
            source_set.files
        )
        signal = stimuli.read_loudness_matched(source_set.files)[tier_index]
        signal_without_beep, signal_with_beep = stimuli.create_attention_check(signal)
        checks.append(
            (
                add_stimulus(signal_without_beep, source_set.clips, check_index),
                add_stimulus(signal_with_beep, source_set.clips, check_index),
            )
        )
    return ListeningKey(clips, split_into_parts(pairs, clips, max_pairs), checks), audio


def _write_audio(audio: dict[str, bytes], directory: Path) -> list[Path]:
    """Write the files sorted by name, so that their modification times reveal no tier."""
    contents = {directory / f"{name}.wav": audio[name] for name in sorted(audio)}
    clear_directory(directory)
    for path, content in contents.items():
        write_atomically(path, content)
    return list(contents)


def _estimate_minutes(key: ListeningKey, audio: dict[str, bytes]) -> int:
    """Estimate the duration of the longest part, if each clip is played once."""

    def estimate_seconds(pair: Pair) -> float:
        return SECONDS_PER_ANSWER + sum(stimuli.get_duration(audio[name]) for name in pair)

    return math.ceil(max(sum(map(estimate_seconds, part + key.checks)) for part in key.parts) / 60)


def _render_page(key: ListeningKey, language: str, minutes: int) -> str:
    emotions = {name: clip.emotion for name, clip in key.clips.items()}

    def list_questions(pairs: list[Pair]) -> list[dict[str, object]]:
        """Sort by name, within and between pairs. An attention check has no emotion."""
        sorted_pairs = sorted(map(sorted, pairs))
        return [{"clips": pair, "emotion": emotions.get(pair[0])} for pair in sorted_pairs]

    page_data = {
        "id": key.test_id,
        "language": language,
        "minutes": minutes,
        "parts": list(map(list_questions, key.parts)),
        "checks": list_questions(key.checks),
    }
    return Template(_read_static_file("index.html")).substitute(
        style=_read_static_file("page.css"),
        # An emotion's name is user input, and must not close the script element.
        test=json.dumps(page_data).replace("<", "\\u003c"),
        script="\n".join(map(_read_static_file, ("texts.js", "session.js", "page.js"))),
    )


def _read_static_file(name: str) -> str:
    return (STATIC_DIRECTORY / name).read_text(encoding="utf-8")


def _describe_shortfalls(
    clips: pd.DataFrame, stimulus_sets: list[StimulusSet], sentence_count: int
) -> list[str]:
    """Warn of each system with fewer than `sentence_count` stimulus sets for an emotion."""
    warnings = []
    first_clips = [stimulus_set.clips[0] for stimulus_set in stimulus_sets]
    for system, system_clips in clips.groupby("system", sort=False):
        emotions = [clip.emotion for clip in first_clips if clip.system == system]
        shortfalls = [
            f"{emotions.count(emotion)} for {emotion}"
            for emotion in system_clips["emotion"].unique()
            if emotions.count(emotion) < sentence_count
        ]
        if not emotions:
            warnings.append(f"{system} is excluded: no sentence has two tiers that pass.")
        elif shortfalls:
            warnings.append(
                f"{system} has under {sentence_count} sentences with two tiers that pass: "
                f"{', '.join(shortfalls)}."
            )
    return warnings


def _describe_next_steps(
    test: ListeningTest, config: ListeningConfig, page_path: Path
) -> list[str]:
    pair_count, part_count = sum(map(len, test.key.parts)), len(test.key.parts)
    return [
        f"The listening test is {page_path.absolute()}: {format_count(pair_count, 'pair')} in "
        f"{format_count(part_count, 'part')}, about {format_count(test.minutes, 'minute')} a "
        "listener.",
        f"Send that whole directory to at least {max(MIN_LISTENERS, part_count)} listeners, and "
        "give each a number that nobody has had: 1, 2, 3 and so on.",
        f"Put their answer files in {Path(config.answers).absolute()}, and run again.",
        f"Keep {Path(config.keys).absolute()}, and do not send it: answers are read with it.",
    ]
