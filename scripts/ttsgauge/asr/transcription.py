"""Transcribe clips, each with its language's recognizer, compute their CER and check the audio."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ttsgauge.asr.audio_check import CoverageCheck, Excerpt
from ttsgauge.asr.audio_profile import AudioProfile, profile_clips
from ttsgauge.asr.cer import compute_cer, compute_plain_cer
from ttsgauge.asr.hypothesis import (
    FULL_PASS,
    QUICK_PASS,
    SHORTENED_FULL_PASS,
    SPLIT_PASS,
    Hypothesis,
)
from ttsgauge.asr.recognizers import DecodingPass, RecognizerSpec
from ttsgauge.cache.model_weights import Weights
from ttsgauge.cache.result_cache import (
    AudioSource,
    MemoryClip,
    SourceModel,
    analyze_sources,
    load_speech,
)
from ttsgauge.core.audio import ANALYSIS_RATE
from ttsgauge.core.errors import ClipError
from ttsgauge.core.logging import get_logger

logger = get_logger(__name__)

QUICK_PASS_MAX_SECONDS = 30
# No excerpts are transcribed for a clip with a higher CER. It is fixed, so that changing
# gate.max_cer loads no model.
MAX_CHECKED_CER = 0.8


class Utterance(NamedTuple):
    source: AudioSource
    text: str  # the reference text
    language: str


@dataclass(frozen=True)
class Transcript:
    """The result for one utterance. The defaults describe one that was not transcribed."""

    transcript: str = ""
    cer: float | None = None
    asr_pass: str = ""  # the decoding pass that produced `transcript`
    problem: str = ""  # why the clip has no CER
    cer_plain: float | None = None
    audio_problem: str = ""  # the sound that `transcript` does not account for, if any


class Transcriber:
    """One language's recognizer. Its model loads at the first cache miss, until `unload_model`."""

    def __init__(self, spec: RecognizerSpec, weights: Weights, batch_size: int | None) -> None:
        self.spec, self.weights, self.batch_size = spec, weights, batch_size
        self._exit_stack = ExitStack()
        self._passes: dict[str, DecodingPass] = {}

    def unload_model(self) -> None:
        self._passes = {}
        self._exit_stack.close()

    def transcribe_utterances(
        self, utterances: list[Utterance], *, cache_path: Path | None, label: str
    ) -> dict[Utterance, Transcript]:
        """Transcribe `utterances`, and check that each transcript accounts for its audio."""
        transcripts = self._transcribe_whole_clips(utterances, cache_path, label)
        error_rates = {u: t.cer for u, t in transcripts.items() if t.cer is not None}
        sources = [utterance.source for utterance in error_rates]
        profiles = profile_clips(sources, cache_path, f"{label}, finding speech")
        checks = {}
        for utterance, cer in error_rates.items():
            transcript, profile = transcripts[utterance], profiles[utterance.source]
            if not isinstance(profile, AudioProfile):
                transcripts[utterance] = Transcript(problem=str(profile))
                continue
            check = CoverageCheck(
                profile, utterance.text, transcript.transcript, utterance.language
            )
            if reason := check.find_noise():
                transcripts[utterance] = replace(transcript, audio_problem=reason)
            elif cer <= MAX_CHECKED_CER:
                checks[utterance] = check

        parts = {utterance: check.list_parts() for utterance, check in checks.items()}
        for utterance, texts in self._transcribe_excerpts(parts, cache_path, label).items():
            if reason := checks[utterance].find_omitted_repeat(texts):
                del checks[utterance]
                # If the text has the repeat too, then only the transcript was wrong.
                joined = _score_text(utterance, " ".join(texts), SPLIT_PASS)
                rejected = replace(transcripts[utterance], audio_problem=reason)
                transcripts[utterance] = min(rejected, joined, key=lambda result: result.cer or 0)
        crops = {utterance: check.list_crops() for utterance, check in checks.items()}
        for utterance, texts in self._transcribe_excerpts(crops, cache_path, label).items():
            reason = checks[utterance].find_extra_speech(texts)
            transcripts[utterance] = replace(transcripts[utterance], audio_problem=reason)
        return transcripts

    def _transcribe_whole_clips(
        self, utterances: list[Utterance], cache_path: Path | None, label: str
    ) -> dict[Utterance, Transcript]:
        """Run the quick pass if there is one, then the full pass on the borderline utterances."""
        transcripts: dict[Utterance, Transcript] = {}
        if self.spec.is_fast:
            hypotheses = self._run_pass(QUICK_PASS, utterances, cache_path, label)
            for utterance in utterances:
                hypothesis = hypotheses[utterance.source]
                if isinstance(hypothesis, ClipError):
                    transcripts[utterance] = Transcript(problem=str(hypothesis))
                elif not hypothesis.is_borderline(utterance.text, utterance.language):
                    transcripts[utterance] = _score_text(utterance, hypothesis.text, QUICK_PASS)
            label = f"{label}, borderline clips"

        pending_utterances = [utterance for utterance in utterances if utterance not in transcripts]
        hypotheses = self._run_pass(FULL_PASS, pending_utterances, cache_path, label)
        for utterance in pending_utterances:
            hypothesis = hypotheses[utterance.source]
            if isinstance(hypothesis, ClipError):
                transcripts[utterance] = Transcript(problem=str(hypothesis))
                continue
            text = hypothesis.text
            if self.spec.is_fast:
                text = hypothesis.strip_hallucinated_completion(utterance.text, utterance.language)
            pass_name = FULL_PASS if text == hypothesis.text else SHORTENED_FULL_PASS
            transcripts[utterance] = _score_text(utterance, text, pass_name)
        return transcripts

    def _transcribe_excerpts(
        self, excerpts: Mapping[Utterance, list[Excerpt]], cache_path: Path | None, label: str
    ) -> dict[Utterance, list[str]]:
        """Return a transcript per excerpt, by the quick pass where the recognizer has one."""
        parts = {
            utterance: _cut_utterance(utterance, clip_excerpts)
            for utterance, clip_excerpts in excerpts.items()
            if clip_excerpts
        }
        parts_by_pass: dict[str, list[Utterance]] = {}
        for part in chain.from_iterable(parts.values()):
            assert isinstance(part.source, MemoryClip)
            is_short = len(part.source.speech) <= QUICK_PASS_MAX_SECONDS * ANALYSIS_RATE
            pass_name = QUICK_PASS if is_short and not self.spec.paraformer else FULL_PASS
            parts_by_pass.setdefault(pass_name, []).append(part)
        texts = {}
        for pass_name, pass_parts in parts_by_pass.items():
            hypotheses = self._run_pass(pass_name, pass_parts, cache_path, f"{label}, excerpts")
            for part in pass_parts:
                hypothesis = hypotheses[part.source]
                assert isinstance(hypothesis, Hypothesis)  # Only a file can be unreadable.
                texts[part] = hypothesis.strip_hallucinated_completion(part.text, part.language)
        return {utterance: [texts[part] for part in parts[utterance]] for utterance in parts}

    def _run_pass(
        self, pass_name: str, utterances: list[Utterance], cache_path: Path | None, label: str
    ) -> dict[AudioSource, Hypothesis | ClipError]:
        texts = {utterance.source: utterance.text for utterance in utterances}

        def load_model() -> SourceModel[AudioSource]:
            if not self._passes:  # Both passes share one model.
                logger.info(f"{label}: loading the model")
                self._passes = self._exit_stack.enter_context(self.spec.load_passes(self.weights))
            decode_batch = self._passes[pass_name]
            return lambda clips, sources: [
                hypothesis.to_bytes()
                for hypothesis in decode_batch(clips, [texts[source] for source in sources])
            ]

        results = analyze_sources(
            texts,
            load_model,
            cache_path=cache_path,
            model_key=f"{pass_name} {self._cache_key}",
            batch_size=self.batch_size or self.spec.select_batch_size(),
            label=label,
        )
        return {
            source: Hypothesis.from_bytes(result) if isinstance(result, bytes) else result
            for source, result in results.items()
        }

    @cached_property
    def _cache_key(self) -> str:
        return self.spec.compute_cache_key(self.weights)


def create_transcribers(
    specs: Iterable[RecognizerSpec],
    weight_records: Iterable[Path],
    python_records: list[Path],
    batch_size: int | None,
) -> list[Transcriber]:
    """Create a job's transcribers from the outputs of `fetch_weights` and `locate_python`."""
    python = python_records[0].read_text().strip() if python_records else None
    return [
        Transcriber(spec.replace_python(python), Weights.from_record(record), batch_size)
        for spec, record in zip(specs, weight_records, strict=True)
    ]


def build_transcript_table(
    utterances: Sequence[Utterance | None],
    transcribers: Iterable[Transcriber],
    *,
    cache_path: Path | None,
    label: str,
    keep_loaded: bool = False,
) -> pd.DataFrame:
    """Return a row for each of `utterances`, with the fields of Transcript. None is skipped.

    Unless `keep_loaded` is set, each model is unloaded before the next one loads.
    """
    transcripts: dict[Utterance, Transcript] = {}
    for transcriber in transcribers:
        language = transcriber.spec.language
        language_utterances = [
            utterance for utterance in utterances if utterance and utterance.language == language
        ]
        try:
            transcripts |= transcriber.transcribe_utterances(
                language_utterances, cache_path=cache_path, label=label
            )
        except BaseException:
            # An interrupted worker could return this request's result for the next request.
            transcriber.unload_model()
            raise
        if not keep_loaded:
            transcriber.unload_model()
    rows = [vars(transcripts[utterance] if utterance else Transcript()) for utterance in utterances]
    table = pd.DataFrame(rows, columns=list(vars(Transcript())))
    return table.astype({"cer": float, "cer_plain": float})


def _cut_utterance(utterance: Utterance, excerpts: list[Excerpt]) -> list[Utterance]:
    """Return a copy of `utterance` for each of `excerpts`, with only that audio."""
    clip = load_speech(utterance.source)
    return [
        utterance._replace(source=MemoryClip(hashlib.sha256(samples).hexdigest(), samples))
        for samples in (excerpt.cut_samples(clip) for excerpt in excerpts)
    ]


def _score_text(utterance: Utterance, text: str, pass_name: str) -> Transcript:
    cer = compute_cer(utterance.text, text, utterance.language)
    problem = "the text has no words to check the clip against" if cer is None else ""
    plain_cer = compute_plain_cer(utterance.text, text, utterance.language)
    return Transcript(text, cer, pass_name, problem, plain_cer)
