"""Greedy decoding with openai-whisper's logit filters, forking at each low-margin step."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor
from whisper.audio import HOP_LENGTH, SAMPLE_RATE
from whisper.decoding import DecodingOptions, DecodingTask

from ttsgauge.asr.hypothesis import Hypothesis
from ttsgauge.asr.whisper.drafts import guess_next_tokens
from ttsgauge.asr.whisper.logit_filter import BatchLogitFilter
from ttsgauge.asr.whisper.network import (
    FRAMES_PER_POSITION,
    EncoderOutput,
    KeyValueCache,
    WhisperNetwork,
)
from ttsgauge.core.audio import Samples
from ttsgauge.core.labels import extract_alphanumerics

# openai-whisper's thresholds for a window without speech.
NO_SPEECH_PROBABILITY, NO_SPEECH_LOG_PROBABILITY = 0.6, -1.0
# A step is low-margin if another word has at least this fraction of the argmax's probability.
LOW_MARGIN_RATIO = 0.5
TOP_K = 6
# A clip may have this many low-margin steps, and one more per TOKENS_PER_ALTERNATIVE tokens.
MAX_ALTERNATIVES, TOKENS_PER_ALTERNATIVE = 4, 12
# Before a word that is in the audio, the total probability of the ending tokens is below this.
ENDING_PROBABILITY = 0.07
MAX_HALLUCINATED_TOKENS = 4
ENDING_PUNCTUATION = (".", "...", "!", "?", "-", "--")
# No speech exceeds this token rate. Whisper is then in a repetition loop, so the quick pass stops.
MAX_TOKENS_PER_SECOND, EXTRA_TOKEN_COUNT = 20, 16
# float16 changes a difference of two logits by less than this, so a larger margin is float32's.
MIN_FLOAT16_MARGIN = 0.1
# Up to this many tokens in all, a call of the decoder takes little longer than with one token a
# beam: a CPU waits for the weights, and a GPU for the kernel launches.
TOKENS_PER_CALL = {"cpu": 40, "cuda": 2048}
MAX_GUESSED_TOKENS = 24


class _BeamKind(Enum):
    GREEDY = auto()
    ALTERNATIVE = auto()  # forked with the runner-up token of a low-margin step
    PREFIX = auto()  # forked with a forced ending token


@dataclass
class _ClipState:
    samples: Samples
    draft: list[int]
    max_tokens: float
    beams: list[_Beam] = field(default_factory=list)  # The first is the greedy one.
    no_speech_probability: float = 0.0

    def can_add_alternative(self) -> bool:
        max_count = MAX_ALTERNATIVES + len(self.beams[0].tokens) // TOKENS_PER_ALTERNATIVE
        return sum(beam.kind is _BeamKind.ALTERNATIVE for beam in self.beams) < max_count


@dataclass
class _Beam:
    """A token sequence that is being decoded for one clip."""

    clip: _ClipState
    kind: _BeamKind
    tokens: list[int]
    log_probability: float = 0.0
    fork_index: int = 0  # of the first token that differs from the greedy beam's
    is_finished: bool = False
    has_near_tie: bool = False  # whether float16 may have changed a token
    has_unexplored_alternative: bool = False
    is_pruned: bool = False

    @property
    def is_active(self) -> bool:
        return not (self.is_finished or self.is_pruned) and len(self.tokens) < self.clip.max_tokens


class _Step(NamedTuple):
    """What is read from the device of one beam's next-token distribution."""

    top_tokens: list[int]
    top_probabilities: list[float]
    ending_token: int  # the most probable of those that end speech
    ending_token_probability: float
    total_ending_probability: float
    margin: float


class WhisperDecoder:
    """Decodes batches of clips. The quick pass also decodes alternatives, and limits the length."""

    def __init__(self, network: WhisperNetwork, language: str, is_quick: bool) -> None:
        self.network, self._is_quick = network, is_quick
        self._task = DecodingTask(network.model, DecodingOptions(language=language, fp16=False))
        self._tokenizer = tokenizer = self._task.tokenizer
        # ENDING_PROBABILITY was calibrated on English only.
        self._forks_prefixes = language == "en"
        punctuation_tokens = [tokenizer.encode(mark)[0] for mark in ENDING_PUNCTUATION]
        timestamp_tokens = range(tokenizer.timestamp_begin, network.model.dims.n_vocab)
        self._ending_tokens = torch.tensor(
            [*punctuation_tokens, *timestamp_tokens], device=network.model.device
        )
        self._text_prefix = " " if language == "en" else ""
        self._logit_filter = BatchLogitFilter(self._task)

    def decode_clips(self, clips: list[Samples], drafts: list[str]) -> list[Hypothesis]:
        """Return a hypothesis for each of `clips`, which last at most 30 s each.

        A clip's draft, its expected text or "", changes only how many calls the decoder needs.
        In float16, a hypothesis of the full pass is incomplete if float32's text may differ.
        """
        encode_text = self._tokenizer.encoding.encode_ordinary
        states = [
            _ClipState(
                clip,
                encode_text(self._text_prefix + draft if draft else ""),
                self._compute_max_tokens(clip),
            )
            for clip, draft in zip(clips, drafts, strict=True)
        ]
        encoder_output, kv_cache = self.network.encode_clips(clips), KeyValueCache()
        for state in states:
            state.beams.append(_Beam(state, _BeamKind.GREEDY, []))
        beams = [state.beams[0] for state in states]
        while successors := self._advance_beams(beams, encoder_output, kv_cache):
            source_rows = [row_index for row_index, _ in successors]
            if source_rows != list(range(len(beams))):
                indices = torch.tensor(source_rows, device=self.network.model.device)
                encoder_output = encoder_output.select_rows(indices)
                kv_cache.select_rows(indices)
            beams = [beam for _, beam in successors]
        return list(map(self._build_hypothesis, states))

    def _advance_beams(
        self, beams: list[_Beam], encoder_output: EncoderOutput, kv_cache: KeyValueCache
    ) -> list[tuple[int, _Beam]]:
        """Call the decoder once, and extend each beam by one token more than it guessed right.

        Return the unfinished beams, with forks, each after the index of its source in `beams`.
        """
        guesses = [self._guess_tokens(beam, len(beams)) for beam in beams]
        logits = self._compute_logits(beams, guesses, encoder_output, kv_cache)
        sequences = [
            beam.tokens + guess[:count]
            for beam, guess in zip(beams, guesses, strict=True)
            for count in range(len(guess) + 1)
        ]
        steps, successors = self._read_steps(logits, sequences), []
        for row_index, (beam, guess) in enumerate(zip(beams, guesses, strict=True)):
            beam_steps = list(islice(steps, len(guess) + 1))
            for step, guessed_token in zip(beam_steps, [*guess, None], strict=True):
                successors += [(row_index, fork) for fork in self._extend_beam(beam, step)]
                if not beam.is_active or step.top_tokens[0] != guessed_token:
                    break
            successors.append((row_index, beam))
        return [(row_index, beam) for row_index, beam in successors if beam.is_active]

    def _guess_tokens(self, beam: _Beam, beam_count: int) -> list[int]:
        if beam.kind is _BeamKind.PREFIX:
            return []
        tokens_per_beam = TOKENS_PER_CALL[self.network.model.device.type] // beam_count
        max_count = max(0, min(MAX_GUESSED_TOKENS, tokens_per_beam - 1))
        timestamp_begin = self._tokenizer.timestamp_begin
        text_tokens = [token for token in beam.tokens if token < timestamp_begin]
        guess = guess_next_tokens(beam.clip.draft, text_tokens, max_count)
        return guess if beam.tokens else [timestamp_begin, *guess][:max_count]

    def _compute_logits(
        self,
        beams: list[_Beam],
        guesses: list[list[int]],
        encoder_output: EncoderOutput,
        kv_cache: KeyValueCache,
    ) -> Tensor:
        """Return the logits after each beam's last token and after each of its `guesses`."""
        prompt = list(self._task.initial_tokens)
        if beams[0].tokens:
            tokens = [beam.tokens[-1:] + guess for beam, guess in zip(beams, guesses, strict=True)]
            offsets = [len(prompt) + len(beam.tokens) - 1 for beam in beams]
            states = self.network.run_decoder(tokens, offsets, encoder_output, kv_cache)
            return self.network.compute_logits(states)
        tokens = [prompt + guess for guess in guesses]
        states = self.network.run_decoder(tokens, [0] * len(beams), encoder_output, kv_cache)
        rows = states.split(list(map(len, tokens)))
        start_states = torch.stack([row[self._task.sot_index] for row in rows])
        start_distribution = self.network.compute_logits(start_states).softmax(-1)
        no_speech_probabilities = start_distribution[:, self._tokenizer.no_speech].tolist()
        for beam, probability in zip(beams, no_speech_probabilities, strict=True):
            beam.clip.no_speech_probability = probability
        return self.network.compute_logits(torch.cat([row[len(prompt) - 1 :] for row in rows]))

    def _read_steps(self, logits: Tensor, sequences: list[list[int]]) -> Iterator[_Step]:
        """Filter and reduce `logits`, a row for each of `sequences`, on their device."""
        logits, margins = self._logit_filter.filter_logits(logits, sequences)
        probabilities = logits.softmax(-1)
        top, ending_probabilities = probabilities.topk(TOP_K), probabilities[:, self._ending_tokens]
        best_ending = ending_probabilities.max(1)
        columns = (
            top.indices,
            top.values,
            self._ending_tokens[best_ending.indices],
            best_ending.values,
            ending_probabilities.sum(1),
            margins,
        )
        return map(_Step, *(column.tolist() for column in columns), strict=True)

    def _compute_max_tokens(self, clip: Samples) -> float:
        max_tokens = float(self._task.sample_len)
        if not self._is_quick:
            return max_tokens
        return min(max_tokens, EXTRA_TOKEN_COUNT + MAX_TOKENS_PER_SECOND * len(clip) / SAMPLE_RATE)

    def _extend_beam(self, beam: _Beam, step: _Step) -> list[_Beam]:
        """Append the argmax token to `beam`, and return the beams that fork at this step."""
        # The comparison is also false for NaN, which an overflow of float16 causes.
        beam.has_near_tie |= not step.margin >= MIN_FLOAT16_MARGIN
        forks = []
        if beam.kind is _BeamKind.GREEDY:
            for kind, token, probability in self._find_fork_tokens(beam, step):
                fork = replace(beam, kind=kind, tokens=[*beam.tokens], fork_index=len(beam.tokens))
                self._append_token(fork, token, probability)
                forks.append(fork)
        beam.clip.beams += forks
        self._append_token(beam, step.top_tokens[0], step.top_probabilities[0])
        return forks

    def _append_token(self, beam: _Beam, token: int, probability: float) -> None:
        beam.log_probability += math.log(probability)
        beam.is_finished = token == self._tokenizer.eot
        if not beam.is_finished:
            beam.tokens.append(token)
        # Text after a forced ending means that the audio only paused.
        beam.is_pruned = beam.kind is _BeamKind.PREFIX and bool(self._normalize_token(token))

    def _find_fork_tokens(self, beam: _Beam, step: _Step) -> Iterator[tuple[_BeamKind, int, float]]:
        """Yield the kind, first token and probability of each fork of the greedy `beam`."""
        previous_tokens, best_text = beam.tokens, self._normalize_token(step.top_tokens[0])
        if self._is_quick:
            threshold = LOW_MARGIN_RATIO * step.top_probabilities[0]
            for token, probability in zip(step.top_tokens, step.top_probabilities, strict=True):
                if probability >= threshold and self._normalize_token(token) != best_text:
                    if beam.clip.can_add_alternative():
                        yield _BeamKind.ALTERNATIVE, token, probability
                    else:
                        beam.has_unexplored_alternative = True
                    break
        if (
            self._forks_prefixes
            and step.total_ending_probability >= ENDING_PROBABILITY
            and best_text
            and previous_tokens
            and self._normalize_token(previous_tokens[-1])
        ):
            yield _BeamKind.PREFIX, step.ending_token, step.ending_token_probability

    def _normalize_token(self, token: int) -> str:
        """Return the characters of `token` that count in a CER.

        The result is empty for a timestamp or punctuation, but not for the end-of-text token.
        """
        if token >= self._tokenizer.timestamp_begin:
            return ""
        token_bytes = self._tokenizer.encoding.decode_single_token_bytes(token)
        # A token may hold part of a Chinese character, which is then represented by escape codes.
        return extract_alphanumerics(token_bytes.decode(errors="backslashreplace"))

    def _build_hypothesis(self, clip: _ClipState) -> Hypothesis:
        greedy_beam, *forks = clip.beams
        text, is_complete = self._finalize_beam(greedy_beam)
        alternatives = [
            self._finalize_beam(fork)[0] for fork in forks if fork.kind is _BeamKind.ALTERNATIVE
        ]
        text_indices = [
            index for index, token in enumerate(greedy_beam.tokens) if self._normalize_token(token)
        ]
        final_indices = text_indices[-MAX_HALLUCINATED_TOKENS:]
        prefixes = [
            self._decode_tokens(fork.tokens)
            for fork in forks
            if fork.kind is _BeamKind.PREFIX and fork.is_finished
            if fork.fork_index in final_indices
        ]
        may_lack_speech = clip.no_speech_probability > NO_SPEECH_PROBABILITY * LOW_MARGIN_RATIO
        if self._is_quick:
            is_complete = is_complete and not greedy_beam.has_unexplored_alternative
            is_complete = is_complete and not math.isnan(greedy_beam.log_probability)
            if may_lack_speech:
                alternatives += ["", self._decode_tokens(greedy_beam.tokens)]
        elif self.network.dtype == torch.float16:
            is_complete = is_complete and not (greedy_beam.has_near_tie or may_lack_speech)
        return Hypothesis(text, is_complete, alternatives, prefixes)

    def _finalize_beam(self, beam: _Beam) -> tuple[str, bool]:
        """Return the text that `transcribe` outputs for `beam`, and whether no window follows."""
        tokens, timestamp_begin = beam.tokens, self._tokenizer.timestamp_begin
        is_improbable = beam.log_probability / (len(tokens) + 1) <= NO_SPEECH_LOG_PROBABILITY
        if beam.clip.no_speech_probability > NO_SPEECH_PROBABILITY and is_improbable:
            return "", True
        is_timestamp = [token >= timestamp_begin for token in tokens]
        segment_starts = [
            index
            for index in range(1, len(tokens))
            if is_timestamp[index - 1] and is_timestamp[index]
        ]
        is_fully_decoded = beam.is_finished or not self._is_quick
        if not segment_starts or is_timestamp[-2:] == [False, True]:
            return self._decode_tokens(tokens), is_fully_decoded
        # The last segment is unfinished, so `transcribe` would start a new window at its start.
        next_frame = (tokens[segment_starts[-1] - 1] - timestamp_begin) * FRAMES_PER_POSITION
        is_last_window = next_frame >= len(beam.clip.samples) // HOP_LENGTH
        text = self._decode_tokens(tokens[: segment_starts[-1]])
        return text, is_fully_decoded and is_last_window

    def _decode_tokens(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens)).strip()
