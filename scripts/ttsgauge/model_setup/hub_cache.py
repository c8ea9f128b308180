"""Download the weights of recognizers, judges and other engines into the Hugging Face cache."""

from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants

from ttsgauge.cache.model_weights import WeightSource, resolve_weights
from ttsgauge.core.errors import UserError
from ttsgauge.engines.models.sources import HubSource
from ttsgauge.model_setup.download import RemoteFile, download_file
from ttsgauge.model_setup.files import move_unless_present, sum_sizes
from ttsgauge.model_setup.listing import list_hub_files
from ttsgauge.model_setup.task import Task


class HubCacheTask(Task):
    """Writes the blobs of the cache's documented layout, which the hub's client then links."""

    def __init__(self, weights: WeightSource) -> None:
        directory = Path(constants.HF_HUB_CACHE, f"models--{weights.location.replace('/', '--')}")
        super().__init__(str(directory), str(HubSource(weights.location)))
        self._weights = weights
        self._staging_directory = self.path / "ttsgauge-setup"
        self._blobs: dict[Path, RemoteFile] = {}

    def prepare_installation(self) -> None:
        # `resolve_weights` takes every file from the commit of the cached ones.
        reference_path = self.path / "refs" / "main"
        cached_roles = list(filter(self._weights.find_file, self._weights.files))
        revision = reference_path.read_text() if cached_roles else None
        listing = list_hub_files(self._weights.location, revision)
        self.licenses += filter(None, [listing.license])
        files_by_name = {file.name: file for file in listing.files}
        sizes = []
        for role, file_names in self._weights.files.items():
            if role in cached_roles:
                continue
            file = next(filter(None, map(files_by_name.get, file_names)), None)
            if not file:
                raise UserError(f"the source has no {' or '.join(file_names)}.")
            if blob_name := file.sha256 or file.git_blob_id:
                if (blob_path := self.path / "blobs" / blob_name).exists():
                    continue
                self._blobs[blob_path] = file
            sizes.append(file.count_remaining_bytes(self._staging_directory))
        self.size = sum_sizes(sizes)

    def install_files(self) -> None:
        for blob_path, file in self._blobs.items():
            if not blob_path.exists():
                move_unless_present(download_file(file, self._staging_directory), blob_path)
        with suppress(OSError):
            self._staging_directory.rmdir()
        resolve_weights(self._weights)
