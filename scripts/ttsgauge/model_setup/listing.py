"""List the files of a source, with the sizes and checksums that it publishes."""

import json
import os
import re
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import PurePosixPath
from urllib.parse import urlencode, urlsplit

from huggingface_hub import HfApi, constants, hf_hub_url
from huggingface_hub.errors import GatedRepoError
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from ttsgauge.core.errors import UserError, format_error_line
from ttsgauge.engines.models.sources import FileSource, HubSource, ModelScopeSource
from ttsgauge.model_setup import http
from ttsgauge.model_setup.download import RemoteFile
from ttsgauge.model_setup.task import ManualStepError

_MODELSCOPE_ENDPOINT = "https://modelscope.cn"
_MAX_LISTING_BYTES = 2**24


@dataclass(frozen=True)
class Listing:
    files: list[RemoteFile]
    license: str | None = None


def list_source_files(source: FileSource) -> Listing:
    if isinstance(source, HubSource):
        return list_hub_files(source.repository)
    if isinstance(source, ModelScopeSource):
        return _list_modelscope_files(source.repository)
    name = PurePosixPath(urlsplit(source.url).path).name
    return Listing([RemoteFile(name, source.url, source.size, source.sha256)])


def list_hub_files(repository: str, revision: str | None = None) -> Listing:
    """List a Hugging Face repository. Every URL names the commit that `revision` is at now."""
    license_error = ManualStepError(
        f"accept its licence at {HubSource(repository)}, run `hf auth login`, and set up again."
    )
    try:
        model = HfApi().model_info(
            repository, revision=revision, files_metadata=True, timeout=http.TIMEOUT_SECONDS
        )
    except GatedRepoError:
        raise license_error from None
    except Exception as error:  # The hub's client has no common base class for its errors.
        raise UserError(
            f"cannot list {repository} at {urlsplit(constants.ENDPOINT).hostname} "
            f"({format_error_line(error)}). Check the network, or set HF_ENDPOINT to a mirror."
        ) from None
    headers = build_hf_headers()
    files = [
        RemoteFile(
            check_relative_path(file.rfilename),
            hf_hub_url(repository, file.rfilename, revision=model.sha),
            file.size,
            sha256=_parse_digest(file.lfs.sha256) if file.lfs else None,
            # The blob of an LFS file is its pointer.
            git_blob_id=None if file.lfs else _parse_digest(file.blob_id),
            headers=headers,
        )
        for file in model.siblings or []
    ]
    # The model card of a gated repository is public, so the largest file is tested.
    if model.gated and files and _is_forbidden(max(files, key=lambda file: file.size or 0)):
        raise license_error
    license_name = model.card_data.get("license") if model.card_data else None
    return Listing(files, license_name if isinstance(license_name, str) else None)


def _is_forbidden(file: RemoteFile) -> bool:
    try:
        with http.open_url(file.url, {**file.headers, "Range": "bytes=0-0"}):
            return False
    except http.HttpStatusError as error:
        return error.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


def _list_modelscope_files(repository: str) -> Listing:
    """List the master branch, with the two requests that ModelScope's own client makes."""
    endpoint = (os.environ.get("MODELSCOPE_ENDPOINT") or _MODELSCOPE_ENDPOINT).rstrip("/")
    url = f"{endpoint}/api/v1/models/{repository}/repo"
    try:
        with http.open_url(f"{url}/files?Revision=master&Recursive=True", {}) as response:
            entries = json.loads(response.read(_MAX_LISTING_BYTES))["Data"]["Files"]
        files = [
            RemoteFile(
                check_relative_path(entry["Path"]),
                f"{url}?{urlencode({'Revision': 'master', 'FilePath': entry['Path']})}",
                int(entry["Size"]),
                _parse_digest(entry.get("Sha256")),
            )
            for entry in entries
            if entry["Type"] != "tree"
        ]
    except (UserError, ValueError, LookupError, TypeError) as error:
        raise UserError(
            f"cannot list {repository} on ModelScope ({format_error_line(error)}). Check the "
            "network, or set MODELSCOPE_ENDPOINT to a mirror."
        ) from None
    return Listing(files)


def check_relative_path(name: str) -> str:
    """Return `name`, or raise UserError if it would leave the directory that it is joined to."""
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or "\0" in name:
        raise UserError(f"the source has the unsafe path {name!r}.")
    return name


def _parse_digest(text: str | None) -> str | None:
    return text.lower() if text and re.fullmatch("[0-9a-fA-F]{40,64}", text) else None
