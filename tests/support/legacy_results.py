"""The inputs and commands with which 989e649 wrote the archived results directories."""

import tarfile

from tests.support.dialogue import make_case_files, write_files
from tests.support.helpers import StudyDirectory, create_toy_system, write_clip, write_rows
from tests.support.paths import DATA_DIRECTORY

ARCHIVE = DATA_DIRECTORY / "results_989e649.tar.xz"
# Each command writes to results/KEY.
COMMANDS = {
    "study": "study all listening_test",
    "study/trial": "study --trial",
    "score": "score clips.csv --no-gate --judges loudness --out results/score",
    "run": "run --config vendors.json --texts texts.jsonl --repeats 1 --no-gate --out results/run",
    "dialogue": "dialogue --input cases --url {url} --out results/dialogue",
    "fit-scale": "fit-scale corpus.csv --type table --judges loudness --out results/fit-scale",
    "validate": "validate corpus.csv --judges loudness --out results/validate",
}
GAINS = {"weak": 0.1, "medium": 0.2, "strong": 0.4}


def get_command_arguments(command, url=""):
    return COMMANDS[command].format(url=url).split()


def write_manifest(manifest, audio_directory, system="a", seed=0):
    """Write one sentence at three tiers, and return the audio files."""
    files = {
        tier: write_clip(audio_directory / f"sad_{tier}.wav", gain=gain, seed=seed, seconds=0.3)
        for tier, gain in GAINS.items()
    }
    common_columns = {"system": system, "emotion": "sad", "sentence": "1"}
    write_rows(
        manifest, [common_columns | {"tier": tier, "file": file} for tier, file in files.items()]
    )
    return list(files.values())


def write_inputs(root):
    systems = {"a": create_toy_system("a")}
    StudyDirectory(
        root, results="results/study", sentences=["Hello."], systems=systems
    ).write_config()
    write_manifest(root / "clips.csv", root / "clips")
    levels = [("neutral", "", 0.05), *(("sad", tier, gain) for tier, gain in GAINS.items())]
    recordings = [
        {"speaker": speaker, "emotion": emotion, "tier": tier, "sentence": "1"}
        | {"file": write_clip(root / f"corpus/{speaker}{tier}.wav", gain=gain, seed=speaker)}
        for speaker in range(4)
        for emotion, tier, gain in levels
    ]
    write_rows(root / "corpus.csv", recordings)
    files = {"vendors.json": {"mock": {}}, "texts.jsonl": {"id": "a", "text": "Hi."}}
    write_files(root, files | make_case_files("cases/c", "0"))


def extract_results(root):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(root, filter="data")
