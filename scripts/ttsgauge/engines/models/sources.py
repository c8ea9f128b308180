"""Where a model's files are published, for the preflight and for `ttsgauge setup`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GitSource:
    """A repository with its submodules, at the commit that the adapter was checked against."""

    url: str
    commit: str  # in full, since a server does not resolve an abbreviation
    size: int | None = None  # of the checked-out files in bytes, if known

    def __str__(self) -> str:
        return f"{self.url} at {self.commit[:12]}"


@dataclass(frozen=True)
class HubSource:
    """The files of a Hugging Face repository that its asset's patterns match."""

    repository: str
    # A file or directory of the repository, and the path that it gets in the asset.
    remote_path: str = ""
    local_path: str = ""

    def __str__(self) -> str:
        return f"https://huggingface.co/{self.repository}"


@dataclass(frozen=True)
class ModelScopeSource:
    """The files of a ModelScope repository that its asset's patterns or `extra_files` match."""

    repository: str
    extra_files: tuple[str, ...] = ()  # that the model reads, but that do not affect the audio

    def __str__(self) -> str:
        return f"https://modelscope.cn/models/{self.repository}"


@dataclass(frozen=True)
class UrlSource:
    """One file. `size` is in bytes, and `sha256` may be a prefix of the digest."""

    url: str
    size: int
    sha256: str

    def __str__(self) -> str:
        return self.url


@dataclass(frozen=True)
class ZipSource(UrlSource):
    """A ZIP archive, whose directory `remote_path` becomes `local_path` in the asset."""

    remote_path: str = ""
    local_path: str = ""


@dataclass(frozen=True)
class ManualSource:
    """A download that needs a browser."""

    url: str
    layout: str  # completes "save it in DIRECTORY"

    def __str__(self) -> str:
        return self.url


type FileSource = HubSource | ModelScopeSource | UrlSource
type Sources = GitSource | ManualSource | tuple[FileSource, ...]

_NLTK_PACKAGES_URL = (
    "https://raw.githubusercontent.com/nltk/nltk_data/"
    "550b6625bcef1f2abff2ff770a5a0d272c9c6b2a/packages"
)
# What g2p_en reads under NLTK 3.8. The sizes and digests are those of that commit's index.xml.
NLTK_SOURCES = (
    ZipSource(
        f"{_NLTK_PACKAGES_URL}/corpora/cmudict.zip",
        896_069,
        "d07cca47fd72ad32ea9d8ad1219f85301eeaf4568f8b6b73747506a71fb5afd6",
        local_path="corpora",
    ),
    ZipSource(
        f"{_NLTK_PACKAGES_URL}/taggers/averaged_perceptron_tagger.zip",
        2_526_731,
        "e1f13cf2532daadfd6f3bc481a49859f0b8ea6432ccdcd83e6a49a5f19008de9",
        local_path="taggers",
    ),
)


def describe_sources(sources: Sources) -> str:
    return " and ".join(map(str, sources)) if isinstance(sources, tuple) else str(sources)
