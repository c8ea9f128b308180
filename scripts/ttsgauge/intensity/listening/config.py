"""The `listening` section of a study's config."""

from typing import Annotated

from pydantic import Field

from ttsgauge.io.config_model import ConfigModel
from ttsgauge.io.config_types import Language, Name, PathName

Names = Annotated[list[Name], Field(min_length=1)]


class ListeningConfig(ConfigModel):
    language: Language | None = None  # of the page; by default the study's
    systems: Names | None = None
    emotions: Names | None = None
    sentences: Annotated[int, Field(ge=1)] = 5
    max_pairs: Annotated[int, Field(ge=1, le=5000)] = 180
    # These lie outside the results, which users delete to start over. They cannot be rebuilt.
    answers: PathName = "listening_answers"
    keys: PathName = "listening_keys"
