"""Corpora of real emotional speech. A new one is a file here and a line in CORPORA."""

from pathlib import Path

from ttsgauge.corpora.base import Corpus
from ttsgauge.corpora.crema_d import CremaD
from ttsgauge.corpora.esd import Esd
from ttsgauge.corpora.table import TableCorpus

CORPORA: dict[str, type[Corpus]] = {"esd": Esd, "crema-d": CremaD, "table": TableCorpus}


def open_graded_corpus(path: Path, default_language: str) -> Corpus:
    """Open a corpus with intensity labels: CREMA-D's directory, or a table with `tier`."""
    corpus_class = CremaD if path.expanduser().is_dir() else TableCorpus
    return corpus_class(path, default_language)
