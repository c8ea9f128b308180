"""Infer the file record of a results directory that has none, such as one from 989e649.

The evidence is the directory's own. A job's benchmark is written with its outputs, and tables and
indexes list the other files. A file that they name but cannot verify is UNVERIFIED, so it is
moved to the backups instead of being overwritten. The layout here is frozen at that commit.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from urllib.parse import unquote

from ttsgauge.core.file_record import MUTABLE, UNVERIFIED
from ttsgauge.core.filesystem import read_json
from ttsgauge.core.hashing import compute_file_digest
from ttsgauge.intensity.audio_table import read_rows

Entry = tuple[Path, str]  # a path and its checksum

_MTIME_TOLERANCE_SECONDS = 2
_BENCHMARK_HEADER = b"s\th:m:s\t"
_CACHE_SCHEMA = b"CREATE TABLE results (key TEXT PRIMARY KEY, value BLOB)"
_PARSE_ERRORS = (OSError, ValueError, LookupError, TypeError)
_JUDGES, _LANGUAGES = ("ra", "graded", "arousal", "loudness"), ("en", "zh")
# By the name of the job's log and benchmark. A study has the directory {suite}; a command does not.
_JOB_OUTPUTS = {
    "summarise": "eit_clips.csv eit_summary.csv eit_verdicts.csv eit_comparisons.csv",
    "table": "eit_table.md",
    "figure": "figures/eit.png figures/eit.pdf figures/eit.csv",
    "samples": "samples/index.csv samples/.snakemake_timestamp",
    "provenance": "provenance.json",
    "validity": "judge_validity.md",
    "paper": "eit_table.tex methods.md",
    "publish": "report.html report_files/.snakemake_timestamp",
    "trial": "clips.csv trial.csv trial.md",
    "listening_test": "listening/index.html listening_test.json",
    "listening_answers": "listening_summary.csv listening_files.csv listening_choices.csv",
    "corpus/index": "corpus/index.csv",
    "latency/time": "{suite}/run.json",
    "latency/transcribe": "{suite}/transcripts.csv",
    "latency/summarise": "{suite}/summary.json",
    "latency/figures": "{suite}/figures/distributions.png {suite}/figures/distributions.pdf "
    "{suite}/figures/playback.png {suite}/figures/playback.pdf",
    "latency/report": "latency_table.md {suite}/report.md",
    "dialogue/create": "{suite}/logs/created.json",
    "dialogue/play": "{suite}/logs/played.json",
    "dialogue/evaluate": "{suite}/eval.json",
    "dialogue/report": "dialogue_table.md {suite}/turns.csv",
}


def infer_entries(results: Path) -> Iterator[Entry]:
    """Yield each file in `results` that ttsgauge evidently wrote, with its checksum."""
    last_run = results / ".last-run"
    if re.fullmatch(b"[0-9a-f]{32}", _read_header(last_run)):
        yield last_run, compute_file_digest(last_run)
    for job, outputs in _list_jobs(results):
        yield from _infer_job(results, job, [results / name for name in outputs])
    for judge, language in product(_JUDGES, _LANGUAGES):
        yield from _infer_cache_entry(results / "corpus" / f"{judge}_{language}.sqlite")
    indexes = [_infer_clips(table) for table in results.glob("systems/*/audio*.csv")]
    indexes += (_infer_samples(results), _infer_attachments(results), _infer_stimuli(results))
    indexes += (_infer_timings(results, results / name) for name in (".", "latency"))
    play_log = results / "logs" / "dialogue" / "play.log"
    for directory in (results, results / "dialogue"):
        run_records = (
            *directory.glob("logs/*.take.json"),
            *directory.glob("earlier/logs/*.take.json"),
        )
        indexes += (_infer_case_run(results, index) for index in run_records)
        if run_records or play_log.exists():
            for name in ("service_config.json", "test_config.json"):
                yield from _infer_file(directory / name, play_log)
    for entries in indexes:
        with suppress(*_PARSE_ERRORS):  # The index is missing, or is not ours.
            yield from entries


def _list_jobs(results: Path) -> Iterator[tuple[str, list[str]]]:
    """Yield the name and the declared outputs of every job that may have run."""
    for job, outputs in _JOB_OUTPUTS.items():
        suites = (".", job.partition("/")[0])
        yield job, [name.format(suite=suite) for name in outputs.split() for suite in suites]
    for directory, suffix in (("models", "json"), ("environments", "txt")):
        files = (*results.glob(f"{directory}/*.{suffix}"), *results.glob(f"logs/{directory}/*.log"))
        for stem in {file.stem for file in files}:
            yield f"{directory}/{stem}", [f"{directory}/{stem}.{suffix}"]
    for scale in map("_".join, product(_JUDGES, _LANGUAGES)):
        yield f"scales/{scale}", [f"scales/{scale}.json", f"validation/{scale}.unvalidated"]
        yield f"validation/{scale}", [f"scales/{scale}.json", f"validation/{scale}.csv"]
    directories = (*results.glob("systems/*/"), *results.glob("logs/systems/*/"))
    for system in {f"systems/{directory.name}" for directory in directories}:
        outputs_by_job = {judge: [f"{judge}_scores.csv"] for judge in _JUDGES}
        outputs_by_job |= {"transcribe": ["transcripts.csv"], "gate": ["clips.csv"]}
        outputs_by_job |= {"import": ["audio.csv"], "join": ["audio.csv", "engine.json"]}
        sharded = (*results.glob(f"{system}/audio.*.csv"), *results.glob(f"logs/{system}/*.*.log"))
        for shard in {"", *(Path(file.stem).suffix for file in sharded)}:
            if re.fullmatch(r"(\.\d+-of-\d+)?", shard):
                outputs_by_job[f"synthesize{shard}"] = [f"audio{shard}.csv", f"engine{shard}.json"]
        for job, names in outputs_by_job.items():
            yield f"{system}/{job}", [f"{system}/{name}" for name in names]


def _infer_job(results: Path, job: str, outputs: list[Path]) -> Iterator[Entry]:
    log, benchmark = results / "logs" / f"{job}.log", results / "benchmarks" / f"{job}.tsv"
    has_finished = _read_header(benchmark).startswith(_BENCHMARK_HEADER)
    if has_finished:
        yield benchmark, compute_file_digest(benchmark)
    yield from _infer_file(log, benchmark if has_finished else None)
    for output in outputs:
        yield from _infer_cache_entry(output.with_suffix(".sqlite"))
        if has_finished and output.is_file():
            # Snakemake touches a job's outputs and its benchmark together.
            is_unmodified = abs(_get_mtime_offset(output, benchmark)) <= _MTIME_TOLERANCE_SECONDS
            yield output, compute_file_digest(output) if is_unmodified else UNVERIFIED
        elif log.exists() or not (results / "benchmarks").exists():
            yield from _infer_file(output, None)


def _infer_file(file: Path, successor: Path | None) -> Iterator[Entry]:
    """Yield `file`, unverified if it is newer than `successor`, which was written after it."""
    if not file.is_file():
        return
    is_unmodified = (
        successor
        and successor.is_file()
        and _get_mtime_offset(file, successor) <= _MTIME_TOLERANCE_SECONDS
    )
    yield file, compute_file_digest(file) if is_unmodified else UNVERIFIED


def _infer_cache_entry(cache_path: Path) -> Iterator[Entry]:
    if _CACHE_SCHEMA in _read_header(cache_path):
        yield cache_path, MUTABLE


def _infer_clips(table: Path) -> Iterator[Entry]:
    """Yield the synthesized clips of an audio table. A manifest's rows have no seed."""
    for row in read_rows(table):
        if row["file"].startswith("audio/") and row["seed"]:
            clip = table.parent / row["file"]
            yield from [(clip, row["sha256"])] if row["sha256"] else _infer_file(clip, table)


def _infer_samples(results: Path) -> Iterator[Entry]:
    clip_checksums = {row["sha256"] for row in read_rows(results / "eit_clips.csv")}
    index = results / "samples" / "index.csv"
    for row in read_rows(index):
        sample = index.parent / row["file"]
        if sample.is_file():
            checksum = compute_file_digest(sample)
            yield sample, checksum if checksum in clip_checksums else UNVERIFIED


def _infer_attachments(results: Path) -> Iterator[Entry]:
    page = results / "report.html"
    for url in set(re.findall(r'"(report_files/[^"/]+)"', page.read_text(encoding="utf-8"))):
        yield from _infer_file(results / unquote(url), page)


def _infer_stimuli(results: Path) -> Iterator[Entry]:
    index = results / "listening_test.json"
    _key, *clips = read_json(index)["files"]
    for clip in clips:
        yield from _infer_file(results / "listening" / "audio" / Path(clip).name, index)


def _infer_timings(results: Path, directory: Path) -> Iterator[Entry]:
    index = directory / "raw_results.jsonl"
    yield from _infer_file(index, results / "logs" / "latency" / "time.log")
    for row in map(json.loads, index.read_bytes().splitlines()):
        if row["file"]:
            yield from _infer_file(directory / row["file"], index)


def _infer_case_run(results: Path, index: Path) -> Iterator[Entry]:
    if not {"format_version", "case", "turns"} <= set(read_json(index)):
        return
    yield index, compute_file_digest(index)
    run_name, benchmarks = (
        index.name.removesuffix(".take.json"),
        results / "benchmarks" / "dialogue",
    )
    for successor, names in (
        (index, [f"recordings/{run_name}.wav", f"logs/{run_name}.trace.jsonl"]),
        (benchmarks / "evaluate.tsv", [f"{run_name}.mp3", f"logs/{run_name}.asr.json"]),
        (benchmarks / "report.tsv", [f"timelines/{run_name}.png", f"timelines/{run_name}.pdf"]),
    ):
        for name in names:
            yield from _infer_file(index.parents[1] / name, successor)


def _get_mtime_offset(file: Path, reference: Path) -> float:
    return file.stat().st_mtime - reference.stat().st_mtime


def _read_header(file: Path) -> bytes:
    """Return the first 4 kB, which hold a SQLite database's schema, or nothing for a non-file."""
    if not file.is_file():
        return b""
    with file.open("rb") as stream:
        return stream.read(4096)
