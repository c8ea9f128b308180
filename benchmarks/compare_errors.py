"""How often `ttsgauge compare` flags equal systems, and how often it finds 10 ms.

Run: python benchmarks/compare_errors.py [--trials N] [--runs N] [--directory DIR]

It simulates runs of 30 requests. It then times sleeping loopback servers, espeak and Piper in
several real runs, and compares every two of those. Runs that --directory has are not timed again.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import combinations, permutations
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.timing_simulation import SCENARIOS, Noise, measure_rates
from ttsgauge.comparison.runs import compare_directories
from ttsgauge.paired.model import BETTER, WORSE

DESIGNS = [((10, 3), 50), ((30, 1), 500), ((3, 10), 200)]  # (texts, repeats) and the delay in ms
# Noise that is too large to find 10 ms. The last two go beyond the default bound on drift.
LARGE_SCENARIOS = {
    "autocorrelated, 10 ms": Noise(autocorrelated=10),
    "rounds, 10 ms": Noise(round_drift=10),
    "hidden drift, 5 ms": Noise(run_drift=5),
}
DELAY_PAIRS = [(50, 60), (300, 310)]
VENDOR_DELAYS = {f"d{delay}": delay for delays in DELAY_PAIRS for delay in delays}
TEXTS = [f"Gate {number} is open." for number in range(1, 11)]  # short, so that Piper is quick
ENGINES = ["espeak", "piper"]
AUDIO = (8000 * np.sin(np.arange(12000) / 5)).astype("<i2").tobytes()


class SleepingHandler(BaseHTTPRequestHandler):
    """Waits for the number of milliseconds that starts the path."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(int(self.path.split("/")[1]) / 1000)
        self.send_response(200)
        self.send_header("Content-Type", "audio/pcm")
        self.send_header("Content-Length", str(len(AUDIO)))
        self.end_headers()
        self.wfile.write(AUDIO)

    def log_message(self, *arguments: object) -> None:
        pass


def print_simulations(trial_count: int) -> None:
    print("Equal systems flagged on any metric / 10 ms found, in percent")
    print(f"{'':34}", *(f"{f'{texts} x {repeats}':>12}" for (texts, repeats), _ in DESIGNS))
    rows = [(name, noise, False) for name, noise in (SCENARIOS | LARGE_SCENARIOS).items()]
    rows.append(("one run: skewed", SCENARIOS["skewed"], True))
    rows.append(("one run: autocorrelated", SCENARIOS["autocorrelated"], True))
    for name, noise, is_one_run in rows:
        rates = [measure_rates(noise, *design, trial_count, is_one_run) for design in DESIGNS]
        cells = (f"{100 * flagged:6.1f} / {100 * found:3.0f}" for flagged, found in rates)
        print(f"{name:34}", *cells, flush=True)


def time_runs(directories: list[Path]) -> None:
    with ThreadingHTTPServer(("127.0.0.1", 0), SleepingHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        vendors: dict[str, dict[str, object]] = {
            name: {
                "engine": "openai",
                "url": f"http://127.0.0.1:{server.server_port}/{delay}/v1/audio/speech",
                "sample_rate": 24000,
                "language": "en",
            }
            for name, delay in VENDOR_DELAYS.items()
        }
        vendors |= {engine: {"language": "en"} for engine in ENGINES}
        for directory in directories:
            config_path, texts_path = directory.with_suffix(".json"), directory.with_suffix(".txt")
            config_path.write_text(json.dumps(vendors))
            texts_path.write_text("\n".join(TEXTS))
            command = [sys.executable, "-m", "ttsgauge", "run", "--no-gate", "--config"]
            arguments = [config_path, "--texts", texts_path, "--out", directory]
            subprocess.run([*command, *arguments], check=True, timeout=1200)
        server.shutdown()


def compare_vendors(run_a: Path, run_b: Path, name_a: str, name_b: str) -> pd.DataFrame:
    comparison = compare_directories(run_a, run_b, name_pairs=[(name_a, name_b)])
    return comparison.differences.set_index("metric")


def print_real_runs(runs: list[Path]) -> None:
    for vendor in [*VENDOR_DELAYS, *ENGINES]:
        tables = [compare_vendors(a, b, vendor, vendor) for a, b in combinations(runs, 2)]
        flagged_count = sum(table["outcome"].isin([WORSE, BETTER]).any() for table in tables)
        rows = pd.DataFrame([table.loc["first_chunk_ms"] for table in tables])
        print(
            f"{vendor} against itself: flagged in {flagged_count} of {len(rows)}; first chunk "
            f"differs by up to {rows['difference'].abs().max():.1f} ms, median half-width "
            f"{(rows['high'] - rows['difference']).median():.1f} ms"
        )
    for fast, slow in DELAY_PAIRS:
        for label, run_pairs in (
            ("two runs", list(permutations(runs, 2))),
            ("one run", [(run, run) for run in runs]),
        ):
            rows = pd.DataFrame(
                compare_vendors(a, b, f"d{fast}", f"d{slow}").loc["first_chunk_ms"]
                for a, b in run_pairs
            )
            print(
                f"{fast} against {slow} ms in {label}: found in "
                f"{(rows['outcome'] == WORSE).sum()} of {len(rows)}; estimates "
                f"{rows['difference'].min():.1f} to {rows['difference'].max():.1f} ms"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400, help="of each simulation; 0 for none")
    parser.add_argument("--runs", type=int, default=5, help="real runs; 0 for none")
    parser.add_argument("--directory", type=Path, help="keeps the real runs")
    arguments = parser.parse_args()
    if arguments.trials:
        print_simulations(arguments.trials)
    if arguments.runs:
        with tempfile.TemporaryDirectory() as temp_directory:
            root = arguments.directory or Path(temp_directory)
            root.mkdir(parents=True, exist_ok=True)
            directories = [root / f"r{index}" for index in range(arguments.runs)]
            time_runs([path for path in directories if not (path / "summary.json").exists()])
            print_real_runs(directories)


if __name__ == "__main__":
    main()
