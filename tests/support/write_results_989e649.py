"""Write results_989e649.tar.xz: one small results directory for each command of that commit.

Usage: python -m tests.support.write_results_989e649 CHECKOUT
CHECKOUT is a checkout of 989e649, installed in its own .venv.
"""

import socket
import subprocess
import sys
import tarfile
import tempfile
from io import BytesIO
from pathlib import Path

from tests.fakes.servers.agent import Agent, serve_agent
from tests.support.legacy_results import ARCHIVE, COMMANDS, get_command_arguments, write_inputs

# No step reads these back, and at full size they would take megabytes.
TRUNCATED_SUFFIXES, TRUNCATED_SIZE = (".png", ".pdf", ".flac"), 256


def write_archive(checkout: Path, root: Path) -> None:
    write_inputs(root)
    with serve_agent(Agent()) as url:
        for command in COMMANDS:
            program = checkout / ".venv" / "bin" / "ttsgauge"
            subprocess.run(
                [program, *get_command_arguments(command, url)], cwd=root, check=True, env={}
            )
    replacements = {root: "/study", checkout: "/ttsgauge", socket.gethostname(): "host"}
    with tarfile.open(ARCHIVE, "w:xz", preset=9) as archive:
        for file in sorted((root / "results").rglob("*")):
            if file.is_dir() or ".snakemake" in file.parts:
                continue
            content = file.read_bytes()
            if file.suffix in TRUNCATED_SUFFIXES:
                content = content[:TRUNCATED_SIZE]
            elif b"\0" not in content:
                for local_value, placeholder in replacements.items():
                    content = content.replace(str(local_value).encode(), placeholder.encode())
            member = tarfile.TarInfo(str(file.relative_to(root)))
            member.size, member.mtime = len(content), file.stat().st_mtime
            archive.addfile(member, BytesIO(content))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        write_archive(Path(sys.argv[1]).absolute(), Path(directory))
