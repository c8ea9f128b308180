"""The work that describes each model, corpus and method, and the bibliography of those cited."""

import re
from collections.abc import Iterable

from ttsgauge.intensity.references import OTHER_AUTHORS, Reference, load_references
from ttsgauge.intensity.report.description import SystemDescription
from ttsgauge.rendering.document import Citation, Inline
from ttsgauge.rendering.latex_text import escape_latex

PROTOCOL, OPENSMILE = "eit_li2026emorl", "eit_eyben2010opensmile"
RELATIVE_ATTRIBUTES, SPEECH_RANKING = "eit_parikh2011relative", "eit_zhou2023intensity"
KEYS_BY_ENGINE = {
    "emoknob": "eit_chen2024emoknob",
    "emospherepp": "eit_cho2025emospherepp",
    "emosphere_tts": "eit_cho2024emosphere",
    "indextts2": "eit_zhou2025indextts2",
    "indextts2_http": "eit_zhou2025indextts2",
    "chatterbox": "eit_resemble2025chatterbox",
    "cosyvoice3": "eit_du2025cosyvoice3",
    "emotivoice": "eit_youdao2023emotivoice",
    "elevenlabs": "eit_elevenlabs2026api",
    "cartesia": "eit_cartesia2026sonic",
    "vallex": "eit_zhang2023vallex",
}
UNOFFICIAL_ENGINES = ("vallex",)  # They run a reimplementation of the cited model.
# By the title of a corpus, judge or quality model, or the first word of a recognizer's.
KEYS_BY_TITLE = {
    "CREMA-D": "eit_cao2014cremad",
    "ESD": "eit_zhou2022esd",
    "Arousal": "eit_wagner2023dawn",
    "Whisper": "eit_radford2023whisper",
    "Paraformer": "eit_gao2022paraformer",
    "Distill-MOS": "eit_stahl2025distillation",
    "Resemblyzer": "eit_wan2018ge2e",
}
# BibTeX's styles lowercase a title, except for the text in braces.
_CASED_WORD = re.compile(r"\S*[^\s-][A-Z][^\s:]*|Munich")


def cite_work(key: str, with_authors: bool = True) -> Citation:
    reference = load_references()[key]
    authors = f"{reference.format_authors()}, " if with_authors else ""
    return Citation(key, f"({authors}{reference.fields['year']})")


def append_citation(text: Inline, key: str | None) -> Inline:
    return t"{text} {cite_work(key)}" if key else text


def cite_title(title: str) -> Inline:
    """Return `title`, with the citation of the corpus or model that it names, if there is one."""
    return append_citation(title, KEYS_BY_TITLE.get(title.partition(" ")[0]))


def get_system_key(description: SystemDescription) -> str:
    """Return the key of the published model that a measured system is, or ""."""
    return KEYS_BY_ENGINE.get(description.engine, description.reference)


def render_bibliography(keys: Iterable[str]) -> str:
    return "\n".join(_render_entry(key, load_references()[key]) for key in keys)


def _render_entry(key: str, reference: Reference) -> str:
    # Braces keep an organization's name from being read as a given and a family name.
    authors = (
        escape_latex(author) if "," in author or author == OTHER_AUTHORS else f"{{{author}}}"
        for author in reference.authors
    )
    fields = {"author": " and ".join(authors)}
    for name, value in reference.fields.items():
        fields[name] = value if name in ("doi", "url") else escape_latex(value)
    fields["title"] = _CASED_WORD.sub(r"{\g<0>}", fields["title"])
    if "eprint" in fields:
        fields["archiveprefix"] = "arXiv"
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
    return f"@{reference.entry_type}{{{key},\n{lines}}}\n"
