"""The works of resources/references.yaml, and their plain-text forms."""

import re
from dataclasses import dataclass
from functools import cache

import yaml

from ttsgauge import bundled

OTHER_AUTHORS = "others"
# The fields that follow the title in a reference list.
_FIELD_PREFIXES = {
    "journal": "",
    "booktitle": "",
    "howpublished": "",
    "volume": "vol. ",
    "number": "no. ",
    "pages": "pp. ",
    "year": "",
    "doi": "doi:",
    "eprint": "arXiv:",
    "url": "",
}


@dataclass(frozen=True)
class Reference:
    entry_type: str
    authors: list[str]
    fields: dict[str, str]  # the other BibTeX fields

    def format_authors(self) -> str:
        """Format the authors of a citation in running text, such as "Parikh and Grauman"."""
        family_names = [author.partition(",")[0] for author in self.authors]
        return f"{family_names[0]} et al." if len(family_names) > 2 else " and ".join(family_names)

    def format_entry(self) -> str:
        """Format the entry of a reference list, in IEEE's order."""
        authors = ", ".join(map(_abbreviate_name, self.authors))
        parts = [
            prefix + self.fields[name]
            for name, prefix in _FIELD_PREFIXES.items()
            if name in self.fields
        ]
        return f'{authors}, "{self.fields["title"]}", {", ".join(parts)}'


@cache
def load_references() -> dict[str, Reference]:
    """Return each work by its BibTeX key."""
    loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
    return {
        key: Reference(
            entry.pop("type"),
            entry.pop("author"),
            {name: str(value) for name, value in entry.items()},
        )
        for key, entry in yaml.load(bundled.REFERENCES.read_bytes(), loader).items()
    }


def _abbreviate_name(author: str) -> str:
    """Convert "Cho, Deok-Hyeon" to "D.-H. Cho"."""
    if author == OTHER_AUTHORS:
        return "et al."
    family_name, _, given_names = author.partition(", ")
    initials = re.sub(r"(\w)\w*\.?", r"\1.", given_names)
    return f"{initials} {family_name}".strip()
