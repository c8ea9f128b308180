"""Copy the noise files that templates name into their test set, so that the set can be moved."""

import os
from dataclasses import dataclass
from pathlib import Path

from ttsgauge.core.errors import UserError
from ttsgauge.dialogue.cases.conditions import ConditionSource
from ttsgauge.dialogue.cases.discovery import TEST_CONFIG_FILENAMES, CaseDirectory
from ttsgauge.dialogue.cases.options import read_test_config


@dataclass(frozen=True)
class NoiseCopy:
    source_path: Path
    relative_path: str  # in the test set
    new_value: str | None  # of `noise` in the test set's config file; None if it stays as written


def plan_noise_copies(templates: CaseDirectory) -> dict[Path, NoiseCopy]:
    """Return a copy for each config file that names a noise file, by the config file's path.

    Raise UserError if a noise file is missing, or two would have the same path in the test set.
    """
    test_config_path = templates.find_config_file(TEST_CONFIG_FILENAMES)
    sources = [ConditionSource(read_test_config(test_config_path), test_config_path)]
    sources += [ConditionSource(case.criteria, case.criteria_path) for case in templates.cases]
    copies, source_paths = {}, dict[str, Path]()
    for source in sources:
        if not (source.path and source.noise_path):
            continue
        source.check_noise_file()
        relative_path = Path(os.path.relpath(source.noise_path, templates.root))
        directory = source.path.parent.relative_to(templates.root)
        if relative_path.parent != directory:  # X-Talk would read another directory as a case.
            relative_path = Path(relative_path.name)
        value = relative_path.relative_to(directory, walk_up=True).as_posix()
        existing_path = source_paths.setdefault(relative_path.as_posix(), source.noise_path)
        if not existing_path.samefile(source.noise_path):
            raise UserError(
                f"{source.noise_location}: {source.noise_path} and {existing_path} would both be "
                f"copied to {relative_path} in the test set. Rename one."
            )
        new_value = None if Path(value) == Path(str(source.config.noise)) else value
        copies[source.path] = NoiseCopy(source.noise_path, relative_path.as_posix(), new_value)
    return copies
