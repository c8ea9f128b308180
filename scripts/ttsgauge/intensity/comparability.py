"""What differs between two stored intensity runs, and which of their numbers are comparable."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ttsgauge.core.errors import UserError, format_error_line
from ttsgauge.intensity import layout
from ttsgauge.intensity.array_table import ArrayTable
from ttsgauge.intensity.clip_statistics import build_calibration_lookup
from ttsgauge.intensity.comparison import add_normalized_texts
from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.statistics import CalibrationLookup, select_tested_clips
from ttsgauge.intensity.stored_results import read_recorded_config, read_report_data
from ttsgauge.judges.scales.scale import Scale
from ttsgauge.paired.matching import describe_changed_settings, describe_unpaired
from ttsgauge.quality.measures import CER, SPEAKER_SIMILARITY
from ttsgauge.suite import PARSE_ERRORS


@dataclass(frozen=True)
class IntensityRun:
    data: IntensityReportData
    config: dict[str, Any]  # empty if it was not recorded

    @property
    def get_calibration(self) -> CalibrationLookup:
        return build_calibration_lookup(self.data.scales)

    def list_systems(self) -> list[str]:
        return list(self.data.results.clips_by_system)

    def get_tested_clips(self, system: str) -> ArrayTable:
        return select_tested_clips(self.data.results.clips_by_system[system])

    def get_gate(self) -> dict[str, Any]:
        """Return the settings that decide which clips pass, as far as they are known."""
        gate, clips = self.config.get("gate", {}), self.data.results.clips
        if not gate.get("enabled", self.data.has_transcripts):
            return {"enabled": False}
        settings = {"enabled": True, "cer_version": 2 if "cer_plain" in clips else 1}
        return settings | {
            key: gate[key] for key in ("model", "max_cer", "decoding") if key in gate
        }

    def get_speaker_model(self) -> str | None:
        quality = self.config.get("quality")
        return quality.get("speaker_model") if isinstance(quality, dict) else None

    def get_settings(self) -> dict[str, Any]:
        return {
            "judges": self.data.study.judges,
            "primary_judge": self.data.primary_judge,
            "gate": self.get_gate(),
            "seed": self.config.get("seed"),
            "speaker_model": self.get_speaker_model(),
        }


def read_intensity_run(directory: Path) -> IntensityRun:
    """Read a finished run. Raise UserError if a file is missing or damaged."""
    clips_path = layout.ResultPaths.from_directory(directory).clips
    try:
        config = read_recorded_config(directory / layout.PROVENANCE_FILE, clips_path)
        return IntensityRun(read_report_data(directory), config)
    except PARSE_ERRORS as error:
        raise UserError(
            f"The run in {directory} cannot be read ({format_error_line(error)}). Run it again."
        ) from None


def list_comparable_judges(run_a: IntensityRun, run_b: IntensityRun) -> tuple[list[str], list[str]]:
    """Return the judges that scored both runs on the same scales, and notes on the others."""
    conditions_a, conditions_b = (
        set(zip(run.data.results.clips["language"], run.data.results.clips["emotion"], strict=True))
        for run in (run_a, run_b)
    )
    judges, notes = [], []
    for judge in (judge for judge in run_a.data.study.judges if judge in run_b.data.study.judges):
        if all(
            _identify_scale(run_a.data.scales[judge, language], emotion)
            == _identify_scale(run_b.data.scales[judge, language], emotion)
            for language, emotion in conditions_a & conditions_b
        ):
            judges.append(judge)
        else:
            notes.append(
                f"The scores of {judge} are not compared, since its scales differ. Score both "
                "runs' clips with the same version and scales."
            )
    return judges, notes


def _identify_scale(scale: Scale, emotion: str) -> tuple[object, ...]:
    """Return all that determines the scores of `emotion`, their ties and their unit."""
    entry = scale.get_emotion_scale(emotion)
    return scale.recipe, entry.ranker, entry.neutral, entry.emotional


def find_incomparable_metrics(run_a: IntensityRun, run_b: IntensityRun) -> dict[str, str]:
    """Return the reason for each metric, apart from the judges', that is not comparable."""
    gate_a, gate_b = run_a.get_gate(), run_b.get_gate()
    changed_keys = {key for key in gate_a.keys() & gate_b if gate_a[key] != gate_b[key]}
    reasons = {}
    if changed_keys:
        reasons["pass_rate"] = "the gates differ"
    if changed_keys - {"max_cer"}:
        reasons[CER] = "the runs were not transcribed in the same way"
    if run_a.get_speaker_model() != run_b.get_speaker_model():
        reasons[SPEAKER_SIMILARITY] = "the speaker models differ"
    return reasons


def describe_system_differences(
    run_a: IntensityRun, name_a: str, run_b: IntensityRun, name_b: str
) -> Iterator[str]:
    """Yield notes on two systems' unpaired clips, and on their settings and verdicts."""
    clips_a, clips_b = (
        add_normalized_texts(run.get_tested_clips(name))
        for run, name in ((run_a, name_a), (run_b, name_b))
    )
    has_texts = any(clips_a["normalized_text"]) and any(clips_b["normalized_text"])
    if not has_texts:
        yield "Sentences are paired by ID, since a run has no texts."
    spellings: dict[str, str] = {}  # so that equal texts get one spelling
    yield from describe_unpaired(
        "sentence",
        *(
            [
                spellings.setdefault(key, text) if has_texts and key else sentence
                for key, text, sentence in clips.iter_tuples("normalized_text", "text", "sentence")
            ]
            for clips in (clips_a, clips_b)
        ),
    )
    columns = ["language", "emotion", "tier", "speaker"]
    if set(clips_a["speaker"]).isdisjoint(clips_b["speaker"]):
        columns.remove("speaker")
        yield "No speaker is in both, so each sentence's mean over speakers is compared."
    for column in columns:
        yield from describe_unpaired(column, clips_a[column].tolist(), clips_b[column].tolist())
    settings_a, settings_b = (
        {
            "verdict": run.data.results.get_verdict(name).verdict,
            "speaker_reference": sorted(set(clips.get("speaker_reference", [])) - {""}) or None,
        }
        | (run.config.get("systems", {}).get(name, {}) if run_a is not run_b else {})
        for run, name, clips in ((run_a, name_a, clips_a), (run_b, name_b, clips_b))
    )
    yield from describe_changed_settings(settings_a, settings_b)
