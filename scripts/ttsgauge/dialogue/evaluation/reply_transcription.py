"""Transcribe the replies that reply_contains checks, if the agent sent no text for them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ttsgauge.asr.recognizers import RecognizerSpec
from ttsgauge.asr.transcription import Transcriber, Utterance
from ttsgauge.cache.model_weights import Weights, resolve_weights
from ttsgauge.cache.result_cache import MemoryClip
from ttsgauge.core.audio import ANALYSIS_RATE, Audio, resample_audio
from ttsgauge.core.errors import UserError
from ttsgauge.dialogue.cases.discovery import Case
from ttsgauge.dialogue.cases.reply_recognizer import select_reply_recognizer
from ttsgauge.dialogue.client.case_run import CaseRun
from ttsgauge.dialogue.client.recording import AGENT_CHANNEL
from ttsgauge.dialogue.evaluation.records import ANSWERED, FROM_ASR, OVERLAPPED, TurnMetrics

_MARGIN_SECONDS = 0.12  # around detected speech, for consonants below the audibility threshold


@dataclass
class UntranscribedReply:
    metrics: TurnMetrics
    recognizer: RecognizerSpec
    clip: MemoryClip
    error: str = ""  # why it could not be transcribed


def find_untranscribed_replies(
    case: Case, run: CaseRun, turns: list[TurnMetrics], recording: Audio, model: str | None
) -> list[UntranscribedReply]:
    """Return the audio of each turn that has reply_contains and an audible reply without text."""
    return [
        UntranscribedReply(
            turn,
            select_reply_recognizer(case, turn.turn, model),
            _cut_reply_audio(run, turn.turn - 1, recording),
        )
        for turn in turns
        if str(turn.turn) in case.criteria.reply_contains
        and turn.outcome in (ANSWERED, OVERLAPPED)
        and not turn.reply
    ]


def transcribe_replies(
    replies: list[UntranscribedReply], fetched_weights: Sequence[Weights], cache_path: Path
) -> list[str]:
    """Set each turn's `reply` and `reply_source`, and return the titles of the models used.

    If a model cannot be fetched or loaded, its replies get an `error` instead.
    """
    for recognizer in dict.fromkeys(reply.recognizer for reply in replies):
        model_replies = [reply for reply in replies if reply.recognizer == recognizer]
        clips = [reply.clip for reply in model_replies]
        try:
            texts = _transcribe_clips(clips, recognizer, fetched_weights, cache_path)
        except UserError as error:
            message = str(error).replace("gate.model", "dialogue.asr (--asr)")
            for reply in model_replies:
                reply.error = f"reply_contains requires {recognizer.title}: {message}"
        else:
            for reply, text in zip(model_replies, texts, strict=True):
                reply.metrics.reply, reply.metrics.reply_source = text, FROM_ASR
    return sorted({reply.recognizer.title for reply in replies if not reply.error})


def _transcribe_clips(
    clips: list[MemoryClip],
    recognizer: RecognizerSpec,
    fetched_weights: Sequence[Weights],
    cache_path: Path,
) -> list[str]:
    weights = next((each for each in fetched_weights if each.source == recognizer.weights), None)
    # That an agent with reply events sends no text is known only after playback.
    transcriber = Transcriber(recognizer, weights or resolve_weights(recognizer.weights), None)
    utterances = [Utterance(clip, "", recognizer.language) for clip in clips]
    try:
        transcripts = transcriber.transcribe_utterances(
            utterances, cache_path=cache_path, label="dialogue, transcribing replies"
        )
    finally:
        transcriber.unload_model()
    return [transcripts[utterance].transcript for utterance in utterances]


def _cut_reply_audio(run: CaseRun, turn_index: int, recording: Audio) -> MemoryClip:
    """Join the played spans of the turn's replies. Whisper hallucinates in long silences."""
    margin = _MARGIN_SECONDS if run.audio_only else 0
    segments = [
        recording.samples[
            round(max(start - margin, 0) * recording.rate) : round((end + margin) * recording.rate),
            AGENT_CHANNEL,
        ]
        for reply in run.get_replies_to(turn_index)
        if not reply.is_ambiguous
        for start, end in reply.played_spans
    ]
    speech = resample_audio(Audio(np.concatenate(segments), recording.rate), ANALYSIS_RATE)
    return MemoryClip(hashlib.sha256(speech).hexdigest(), speech)
