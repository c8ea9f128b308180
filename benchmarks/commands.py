"""Time the commands other than `score` from start to end, and the same work through Snakemake.

Run, on an idle machine: python benchmarks/commands.py CREMA_D [--baseline CHECKOUT]
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from checkouts import Checkout, add_baseline_option, list_checkouts, print_times

from ttsgauge import bundled
from ttsgauge.core.filesystem import write_atomically, write_json

ZERO_DELAYS = dict.fromkeys(("connect_ms", "first_chunk_ms", "interval_ms"), 0)


class Workload(NamedTuple):
    """The command's arguments, and the config and Snakemake targets that do the same work."""

    arguments: list[object]
    config: dict[str, object]
    targets: list[str]


def link_corpus_subset(corpus: Path, directory: Path, actor_count: int) -> Path:
    files = sorted(corpus.rglob("*.flac"))
    actors = sorted({file.name[:4] for file in files})[:actor_count]
    subset_directory = directory / "corpus"
    subset_directory.mkdir()
    for file in files:
        if file.name[:4] in actors:
            (subset_directory / file.name).symlink_to(file)
    return subset_directory


def prepare_fit_scale(corpus: Path, directory: Path, actor_count: int) -> Workload:
    subset = link_corpus_subset(corpus, directory, actor_count)
    config = {"corpus": {"type": "crema-d", "path": str(subset)}, "judges": ["ra"], "systems": {}}
    return Workload(["fit-scale", subset, "--type", "crema-d", "--judges", "ra"], config, [])


def prepare_validate(corpus: Path, directory: Path, actor_count: int) -> Workload:
    subset = link_corpus_subset(corpus, directory, actor_count)
    config = {"validation": {"path": str(subset)}, "judges": ["ra"], "systems": {}}
    return Workload(["validate", subset, "--judges", "ra"], config, [])


def prepare_latency_run(directory: Path, request_count: int) -> Workload:
    texts_path, vendors_path = directory / "texts.jsonl", directory / "vendors.json"
    lines = (
        json.dumps({"id": index, "text": f"This is line {index}."})
        for index in range(request_count)
    )
    write_atomically(texts_path, "\n".join(lines))
    write_json(vendors_path, {"mock": ZERO_DELAYS})
    latency_config = {"vendors": {"mock": ZERO_DELAYS}, "texts": str(texts_path), "repeats": 1}
    arguments = ["run", "--config", vendors_path, "--texts", texts_path, "--repeats", 1]
    return Workload(arguments, {"latency": latency_config}, ["results/latency_table.md"])


def prepare_case_creation(directory: Path, case_count: int) -> Workload:
    template_directory = directory / "templates"
    write_json(template_directory / "tts_config.json", {"type": "mock", "params": ZERO_DELAYS})
    for case_index in range(case_count):
        write_atomically(
            template_directory / str(case_index) / "timestamp.txt",
            f"0:Line {case_index}.\nai_end:More.",
        )
    config = {"dialogue": {"templates": str(template_directory), "play": False}}
    return Workload(["dialogue", "--create", template_directory], config, [])


def prepare_dialogue_run(directory: Path, repeat_count: int) -> Workload:
    case_directory = directory / "cases"
    create_arguments = ["dialogue", "--create", bundled.DIALOGUE_TEMPLATES, "--out", case_directory]
    Checkout(bundled.ROOT).time_command(directory, "ttsgauge", *create_arguments)
    config = {"dialogue": {"test_set": str(case_directory), "repeats": repeat_count}}
    arguments = ["dialogue", "--input", case_directory, "--repeats", repeat_count]
    return Workload(arguments, config, ["results/dialogue_table.md"])


def time_workload(
    prepare_workload: Callable[[Path, int], Workload], size: int, checkout: Checkout, interface: str
) -> float:
    with tempfile.TemporaryDirectory() as temp_directory:
        directory = Path(temp_directory)
        workload = prepare_workload(directory, size)
        if interface == "ttsgauge":
            return checkout.time_command(directory, interface, *workload.arguments, "--out", "out")
        write_json(directory / "config" / "config.yaml", {"study": "timed"} | workload.config)
        return checkout.time_command(directory, interface, *workload.targets)


def time_features(corpus: Path, checkouts: list[Checkout]) -> None:
    features = {
        "fit-scale, actors": (partial(prepare_fit_scale, corpus), (16, 64)),
        "validate, actors": (partial(prepare_validate, corpus), (16, 64)),
        "run, requests": (prepare_latency_run, (10, 1000)),
        "dialogue --create, cases": (prepare_case_creation, (2, 200)),
        "dialogue --input, repeats": (prepare_dialogue_run, (1, 2)),
    }
    for name, (prepare_workload, sizes) in features.items():
        for size in sizes:
            for interface in ("ttsgauge", "snakemake"):
                seconds = [
                    time_workload(prepare_workload, size, checkout, interface)
                    for checkout in checkouts
                ]
                print_times(f"{name} {size}, {interface}", seconds)


def time_startup(checkouts: list[Checkout]) -> None:
    for argument in ("--help", "list"):
        seconds = [
            checkout.measure_median_time(Path(), "ttsgauge", argument) for checkout in checkouts
        ]
        print_times(f"ttsgauge {argument}", seconds)


def time_demo(checkouts: list[Checkout]) -> None:
    with tempfile.TemporaryDirectory() as temp_directory:
        directories = {
            checkout: Path(temp_directory, str(index)) for index, checkout in enumerate(checkouts)
        }
        for checkout, directory in directories.items():
            checkout.time_command(Path(temp_directory), "ttsgauge", "init", directory)
        seconds = [
            checkout.time_command(path, "ttsgauge", "study")
            for checkout, path in directories.items()
        ]
        print_times("the demo", seconds)
        for command in (["ttsgauge", "study"], ["snakemake"]):
            seconds = [
                checkout.measure_median_time(path, *command)
                for checkout, path in directories.items()
            ]
            print_times(f"the demo with nothing to do, {command[0]}", seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("corpus", type=Path)
    add_baseline_option(parser)
    options = parser.parse_args()
    selected_checkouts = list_checkouts(options.baseline)
    time_startup(selected_checkouts)
    time_features(options.corpus.absolute(), selected_checkouts)
    time_demo(selected_checkouts)
