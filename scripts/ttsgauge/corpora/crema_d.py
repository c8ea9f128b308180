"""CREMA-D: 91 actors, 12 sentences, and one sentence acted at three levels."""

import re
from pathlib import Path

from ttsgauge.core.errors import UserError
from ttsgauge.core.hashing import list_files_recursively
from ttsgauge.core.labels import parse_emotion, parse_tier
from ttsgauge.corpora.base import TEST, TRAIN, Corpus, Recording
from ttsgauge.corpora.crema_d_votes import find_votes_file, read_ratings

SENTENCES = {
    "IEO": "It's eleven o'clock.",
    "TIE": "That is exactly what happened.",
    "IOM": "I'm on my way to the meeting.",
    "IWW": "I wonder what this is about.",
    "TAI": "The airplane is almost full.",
    "MTI": "Maybe tomorrow it will be cold.",
    "IWL": "I would like a new alarm clock.",
    "ITH": "I think I have a doctor's appointment.",
    "DFA": "Don't forget a jacket.",
    "ITS": "I think I've seen this before.",
    "TSI": "The surface is slick.",
    "WSI": "We'll stop in a couple of minutes.",
}
# The corpus has no splits. Splitting by actor ID gives an actor the same split in any subset.
HOLDOUT_INTERVAL = 4
_CLIP_FILE_NAME = re.compile(
    rf"(\d{{4}})_({'|'.join(SENTENCES)})_(ANG|DIS|FEA|HAP|NEU|SAD)_(LO|MD|HI|XX?)\.(?i:wav|flac)"
)


class CremaD(Corpus):
    title = "CREMA-D"
    credit = (
        'Cao, Cooper, Keutmann, Gur, Nenkova and Verma, "CREMA-D: Crowd-sourced Emotional '
        'Multimodal Actors Dataset", IEEE Transactions on Affective Computing 5(4):377-390, 2014; '
        "https://github.com/CheyneyComputerScience/CREMA-D"
    )
    license = "Open Database License 1.0, https://opendatacommons.org/licenses/odbl/1-0/"

    test_sentence_count = 12

    def list_files(self) -> list[Path]:
        return [*self._list_clip_files(), *filter(None, [find_votes_file(self.path)])]

    def _list_clip_files(self) -> list[Path]:
        return [
            file
            for file in list_files_recursively(self.path)
            if _CLIP_FILE_NAME.fullmatch(file.name)
        ]

    def read_recordings(self) -> list[Recording]:
        recordings: dict[str, Recording] = {}
        votes_file = find_votes_file(self.path)
        ratings = read_ratings(votes_file) if votes_file else {}
        for file in self._list_clip_files():
            actor, sentence, emotion, level = file.stem.split("_")
            recording = Recording(
                file=str(file),
                speaker=actor,
                emotion=parse_emotion(emotion),
                language="en",
                split=TRAIN if int(actor) % HOLDOUT_INTERVAL else TEST,
                sentence=sentence,
                text=SENTENCES[sentence],
                tier="" if level.startswith("X") else parse_tier(level),
                rating=ratings.get(file.stem),
            )
            recordings.setdefault(file.stem, recording)
        if not recordings:
            raise UserError(
                f"{self.path} holds no clip named like 1001_IEO_ANG_HI.wav. "
                "Point the corpus path at CREMA-D's directory."
            )
        return [recordings[name] for name in sorted(recordings)]
