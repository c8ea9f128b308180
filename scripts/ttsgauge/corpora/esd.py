"""The Emotional Speech Dataset, in the layouts and encodings of both its releases."""

import re
from pathlib import Path
from typing import ClassVar

from ttsgauge.core.errors import UserError
from ttsgauge.core.hashing import list_files_recursively
from ttsgauge.corpora.base import EVALUATION, TEST, TRAIN, Corpus, Recording
from ttsgauge.io.text import read_text

# A clip's number alone gives its emotion, sentence and split, in either layout.
EMOTIONS = ("neutral", "angry", "happy", "sad", "surprise")
SENTENCES_PER_EMOTION = 350
LAST_EVALUATION_SENTENCE, LAST_TEST_SENTENCE = 20, 50
LAST_CHINESE_SPEAKER = 10
# For transcripts that are neither UTF-8 nor UTF-16 with a byte-order mark.
TRANSCRIPT_ENCODING = "gb18030"

_AUDIO_FILE_NAME = re.compile(r"(00\d\d)[_-](\d{6})\.(?i:wav|flac)")
_TRANSCRIPT_FILE_NAME = re.compile(r"00\d\d\.txt")
_TRANSCRIPT_ROW = re.compile(r"(00\d\d)[_-](\d{6})\s*(.*)")
_EMOTION_LABEL = re.compile(r"(^|\s)(Neutral|Angry|Happy|Sad|Surprise|中立|生气|快乐|伤心|惊喜)$")
# Rows known to be truncated. None is a test sentence.
_TRUNCATED_ROWS = {("0001", 2), ("0015", 137), ("0015", 1531)}

ClipId = tuple[str, int]


class Esd(Corpus):
    title = "ESD"
    credit = (
        'Zhou, Sisman, Liu and Li, "Emotional voice conversion: Theory, databases and ESD", '
        "Speech Communication 137:1-18, 2022"
    )
    license = "Research use only, under the licence agreement of its authors"
    download_instructions = (
        "Ask for ESD at https://github.com/HLTSingapore/Emotional-Speech-Data, unpack it, and "
        "name its directory."
    )
    default_speakers: ClassVar[dict[str, str]] = {"zh": "0001", "en": "0011"}

    def list_files(self) -> list[Path]:
        return [
            file
            for file in list_files_recursively(self.path)
            if _AUDIO_FILE_NAME.fullmatch(file.name) or _TRANSCRIPT_FILE_NAME.fullmatch(file.name)
        ]

    def read_recordings(self) -> list[Recording]:
        audio_files: dict[ClipId, str] = {}
        texts: dict[ClipId, str] = {}
        # One release may be unpacked inside the other: the outer copy takes precedence.
        for file in sorted(self.list_files(), key=lambda path: len(path.parts)):
            if match := _AUDIO_FILE_NAME.fullmatch(file.name):
                audio_files.setdefault((match[1], int(match[2])), str(file))
            else:
                texts = _read_transcript(file) | texts
        if not audio_files:
            raise UserError(
                f"{self.path} holds no clip named like 0011_000351.wav. "
                "Point the corpus path at the directory with ESD's speakers, 0001 to 0020."
            )
        return [
            _build_recording(clip_id, audio_files.get(clip_id, ""), texts)
            for clip_id in sorted(audio_files.keys() | texts.keys())
            if 1 <= clip_id[1] <= SENTENCES_PER_EMOTION * len(EMOTIONS)
        ]


def _get_speaker_language(speaker: str) -> str:
    return "zh" if int(speaker) <= LAST_CHINESE_SPEAKER else "en"


def _read_transcript(path: Path) -> dict[ClipId, str]:
    texts = {}
    for line in read_text(path, TRANSCRIPT_ENCODING).split("\n"):
        if row_match := _TRANSCRIPT_ROW.fullmatch(line.strip()):
            # A tab may be a space or be doubled, so the label is found by name.
            text = _normalize_transcript(
                _EMOTION_LABEL.sub("", row_match[3]), _get_speaker_language(row_match[1])
            )
            if text:
                texts[row_match[1], int(row_match[2])] = text
    return texts


def _normalize_transcript(text: str, language: str) -> str:
    text = text.replace("£¬", "，")  # a GB2312 comma, previously decoded as Latin-1
    if language == "zh":
        return re.sub(r"(?<![A-Za-z]) | (?![A-Za-z])", "", " ".join(text.split()))
    return " ".join(text.replace("，", ", ").split())


def _build_recording(clip_id: ClipId, file: str, texts: dict[ClipId, str]) -> Recording:
    """Derive the labels from `clip_id`. Replace a missing or truncated text by a parallel one."""
    speaker, clip_number = clip_id
    emotion_index, sentence_index = divmod(clip_number - 1, SENTENCES_PER_EMOTION)
    sentence_number = sentence_index + 1
    text, note = texts.get(clip_id, ""), ""
    if not text or clip_id in _TRUNCATED_ROWS:
        note = "the transcript row has lost words" if text else "the transcript has no such row"
        for other_emotion_index in range(len(EMOTIONS)):
            parallel_id = speaker, other_emotion_index * SENTENCES_PER_EMOTION + sentence_number
            if parallel_id in texts and parallel_id not in _TRUNCATED_ROWS:
                text = texts[parallel_id]
                note += f"; the text is that of {speaker}_{parallel_id[1]:06d}"
                break
    if sentence_number <= LAST_EVALUATION_SENTENCE:
        split = EVALUATION
    else:
        split = TEST if sentence_number <= LAST_TEST_SENTENCE else TRAIN
    return Recording(
        file=file,
        speaker=speaker,
        emotion=EMOTIONS[emotion_index],
        language=_get_speaker_language(speaker),
        split=split,
        sentence=str(sentence_number),
        text=text,
        note=note,
    )
