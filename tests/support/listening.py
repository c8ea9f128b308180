"""A listening test built from a synthetic table of clips, and scripted listeners."""

import json
import re
from itertools import product

import pandas as pd

from tests.support.helpers import read_rows, write_clip
from ttsgauge.bundled import SCALES
from ttsgauge.core.file_record import FileRecord
from ttsgauge.core.filesystem import track_files
from ttsgauge.core.hashing import compute_file_digest
from ttsgauge.core.labels import TIERS
from ttsgauge.intensity.clip_statistics import build_calibration_lookup
from ttsgauge.intensity.listening.answers import read_answer_files
from ttsgauge.intensity.listening.config import ListeningConfig
from ttsgauge.intensity.listening.key import ListeningKey
from ttsgauge.intensity.listening.page import build_listening_test, write_listening_test
from ttsgauge.intensity.listening.tally import score_answers
from ttsgauge.intensity.report.listening import ListeningTables, build_listening_section
from ttsgauge.io.result_tables import write_table
from ttsgauge.judges.scales.scale import read_scales
from ttsgauge.rendering.markdown import render_markdown


def read_page_data(page):
    return json.loads(re.search(r"const TEST = (.*);", page.read_text(encoding="utf-8"))[1])


def create_answer_file(
    key,
    listener,
    is_correct=lambda lower_clip, higher_clip: True,
    failed_checks=0,
    part=1,
    session=None,
):
    """Return a saved session. `is_correct` returns whether a pair's higher tier is chosen."""
    outcomes = [(pair, is_correct(*map(key.clips.get, pair))) for pair in key.parts[part - 1]]
    outcomes += [(check, index >= failed_checks) for index, check in enumerate(key.checks)]
    return {
        "format": "ttsgauge-answers",
        "version": 1,
        "test": key.test_id,
        "part": part,
        "session": session or listener,
        "listener": listener,
        "started": session or listener,
        "answers": [
            {
                "first": min(pair),
                "second": max(pair),
                "chosen": pair[1] if is_answer_correct else pair[0],
            }
            for pair, is_answer_correct in outcomes
        ],
    }


class ListeningFixture:
    def __init__(self, path, systems=("alpha",), emotions=("angry",), sentence_count=2):
        self.path = path
        self.rows = []
        self.page = path / "listening" / "index.html"
        self.answer_directory, self.key_directory = path / "answers", path / "keys"
        for system in systems:
            self.add_system(system, emotions, sentence_count)

    def add_system(self, system, emotions=("angry",), sentence_count=2, rate=16000):
        """Add clips whose level, and whose `loudness` score, rise with the tier."""
        for emotion, sentence, tier in product(emotions, range(sentence_count), TIERS):
            seed, level = len(self.rows), TIERS.index(tier)
            file = self.path / "clips" / f"{seed}.wav"
            write_clip(file, 120 + 40 * level, 0.02 * 4**level, seed, rate, seconds=0.25)
            self.rows.append(
                {"system": system, "emotion": emotion, "tier": tier, "language": "en"}
                | {"speaker": "", "sentence": f"line {sentence}", "file": str(file)}
                | {"status": "ok", "sha256": compute_file_digest(file), "loudness": -30 + 6 * level}
            )

    def update_rows(self, changes, **conditions):
        for row in self.rows:
            if conditions.items() <= row.items():
                row.update(changes)

    def build_page(self, **settings):
        """Write the test, and return its key as read back from disk."""
        directories = {"answers": str(self.answer_directory), "keys": str(self.key_directory)}
        config = ListeningConfig.from_dict({"language": "en"} | directories | settings)
        test = build_listening_test(pd.DataFrame(self.rows), config, seed=0)
        with track_files(FileRecord(self.path)):
            write_listening_test(test, config, self.page)
        return ListeningKey.read_file(self.key_directory, read_page_data(self.page)["id"])

    def write_answer_file(self, name, content):
        path = self.answer_directory / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())

    def score_answers(self):
        """Set `summary`, `files` and `table` from the current answer files."""
        answer_files = read_answer_files(self.answer_directory, self.key_directory)
        get_calibration = build_calibration_lookup(read_scales([SCALES / "loudness_en.json"]))
        results = score_answers(
            answer_files, pd.DataFrame(self.rows), ["loudness"], get_calibration
        )
        paths = [self.path / "summary.csv", self.path / "files.csv"]
        write_table(paths[0], results.summary)
        write_table(paths[1], results.files)
        self.summary, file_rows = map(read_rows, paths)
        self.files = {row["answer_file"]: (int(row["counted"]), row["remark"]) for row in file_rows}
        self.table = render_markdown(build_listening_section(ListeningTables.from_files(*paths)))

    def get_metric(self, metric, system="alpha", emotion="all", judge="listeners"):
        """Return the value, which is None if it is empty, and the sample size."""
        labels = {"system": system, "emotion": emotion, "judge": judge, "metric": metric}
        [row] = (row for row in self.summary if labels.items() <= row.items())
        return round(float(row["value"]), 6) if row["value"] else None, int(row["n"])
