"""Where the workflow and its resources lie, in a checkout or in an installed copy."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE / "_bundle" if (PACKAGE / "_bundle").is_dir() else PACKAGE.parents[1]
SNAKEFILE = ROOT / "Snakefile"
CONFIGS = ROOT / "config"
DIALOGUE_TEMPLATES = ROOT / "resources" / "dialogue"
DOCS = ROOT / "docs"
ENVIRONMENTS = ROOT / "envs"
LATENCY_TEXTS = ROOT / "resources" / "latency" / "texts.jsonl"
PROBE_SPEECH = ROOT / "resources" / "probe_speech"
PUBLISHED = ROOT / "resources" / "published.yaml"
REFERENCES = ROOT / "resources" / "references.yaml"
SENTENCES = ROOT / "resources" / "sentences"
SPEECH_SCALE_CLASSIFIER = ROOT / "resources" / "latency" / "speech_scale.json"
STEPS = ROOT / "scripts" / "steps"
SCALES = ROOT / "resources" / "scales" / "crema-d"
