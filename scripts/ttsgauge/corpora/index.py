"""The configured corpus as one table, which is all that later steps read of it."""

import pandas as pd

from ttsgauge.corpora.base import Corpus


def build_corpus_index(corpus: Corpus) -> pd.DataFrame:
    """Return one row per recording, with the fields of `Recording` as columns."""
    return pd.DataFrame(map(vars, corpus.read_recordings()))
