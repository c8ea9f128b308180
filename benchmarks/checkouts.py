"""Run this checkout and a baseline with one interpreter, so that they are timed side by side."""

import argparse
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from processes import measure_command, measure_median_seconds

from ttsgauge import bundled


@dataclass(frozen=True)
class Checkout:
    root: Path

    @property
    def environment(self) -> dict[str, str]:
        """Keep the inherited PYTHONPATH, which can supply packages that only a baseline needs."""
        paths = [str(self.root / "scripts"), os.environ.get("PYTHONPATH")]
        return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}

    def build_command(self, interface: str, *arguments: object) -> list[object]:
        """Return the command line for `interface`, which is "ttsgauge" or "snakemake"."""
        snakefile = ["--snakefile", self.root / "Snakefile"] if interface == "snakemake" else []
        return [sys.executable, "-m", interface, *arguments, *snakefile]

    def time_command(self, directory: Path, interface: str, *arguments: object) -> float:
        command = self.build_command(interface, *arguments)
        return measure_command(command, directory, self.environment).seconds

    def measure_median_time(self, directory: Path, interface: str, *arguments: object) -> float:
        command = self.build_command(interface, *arguments)
        return measure_median_seconds(command, directory, self.environment)


def add_baseline_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--baseline", type=Path, help="a checkout of another commit to compare with"
    )


def list_checkouts(baseline: Path | None) -> list[Checkout]:
    """List this checkout, and then the one at `baseline` if it is given."""
    return [Checkout(root.absolute()) for root in (bundled.ROOT, baseline) if root]


def print_times(label: str, seconds: list[float]) -> None:
    """Print the times of the checkouts from `list_checkouts`, and their ratio."""
    line = f"{label}: {seconds[0]:.2f} s"
    if len(seconds) == 2:
        line += f", baseline {seconds[1]:.2f} s, ratio {seconds[0] / seconds[1]:.2f}"
    print(line, flush=True)
