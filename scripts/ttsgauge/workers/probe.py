"""Report an environment's packages, and its missing modules, without importing any.

It runs in the model's own environment, on Python 3.8 or newer.
"""

from __future__ import annotations

import importlib.util
import json
import re
import sys
from pathlib import Path


def main() -> None:
    paths, modules = json.loads(sys.argv[1])
    sys.path[0:1] = paths
    # Parsing directory names gives the same result as importlib.metadata, many times faster.
    packages: dict[str, str] = {}
    for directory in sys.path:
        for metadata_path in sorted(Path(directory).glob("*-[0-9]*.*-info")):
            name, version = metadata_path.stem.split("-")[:2]
            packages.setdefault(re.sub(r"[_.]+", "-", name).lower(), version)
    missing_modules = [module for module in modules if not importlib.util.find_spec(module)]
    contents = {
        "python_version": sys.version.split()[0],
        "packages": packages,
        "missing_modules": missing_modules,
    }
    print(json.dumps(contents))


if __name__ == "__main__":
    main()
