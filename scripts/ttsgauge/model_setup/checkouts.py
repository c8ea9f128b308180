"""Clone a model's code at its pinned commit, with its submodules."""

import shutil
import time
from contextlib import suppress

from ttsgauge.core.errors import UserError
from ttsgauge.core.logging import get_logger
from ttsgauge.engines.models.assets import Asset
from ttsgauge.engines.models.sources import GitSource
from ttsgauge.model_setup.commands import CommandLog
from ttsgauge.model_setup.task import Task

TIMEOUT_SECONDS = 3600  # for each git command
RETRY_DELAY_SECONDS = 2.0
_GIT_VARIABLES = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LFS_SKIP_SMUDGE": "1",  # No adapter reads an LFS file of a checkout.
    # A transfer fails after 60 s below 100 bytes/s.
    "GIT_HTTP_LOW_SPEED_LIMIT": "100",
    "GIT_HTTP_LOW_SPEED_TIME": "60",
}

logger = get_logger(__name__)


class CheckoutTask(Task):
    """Clones into a staging directory, so that `path` is either absent or complete."""

    def __init__(self, target: str, source: GitSource, asset: Asset) -> None:
        super().__init__(target, str(source))
        self._source, self._asset = source, asset
        self._staging_directory = self.path.parent / f".ttsgauge-setup-{self.path.name}"

    def prepare_installation(self) -> None:
        self.size = self._source.size
        self._check_path_is_unused()
        if not shutil.which("git"):
            raise UserError("git is not installed. Install it.")

    def install_files(self) -> None:
        self._check_path_is_unused()
        try:
            self._clone_with_retry()
            self._staging_directory.rename(self.path)  # This replaces only an empty directory.
        finally:
            self._remove_staging_directory()
        if defect := self._asset.find_defect(self.target):
            raise UserError(f"after the clone, {defect}")

    def _check_path_is_unused(self) -> None:
        if self.path.exists() and not (self.path.is_dir() and not any(self.path.iterdir())):
            defect = self._asset.find_defect(self.target) or "it has other files."
            raise UserError(
                f"{defect} It was left as it is. Move it away, or check out {self._source} there "
                "and run `git submodule update --init --recursive`."
            )

    def _clone_with_retry(self) -> None:
        shallow_fetch = ["--depth=1", "origin", self._source.commit]
        for _ in range(2):
            try:
                return self._clone_repository(shallow_fetch)
            except UserError as error:
                logger.info(f"  Retrying, because {error}")
                time.sleep(RETRY_DELAY_SECONDS)
        # A mirror may refuse a shallow fetch, or a commit that is not the tip of a branch.
        self._clone_repository(["origin"])

    def _clone_repository(self, fetch_arguments: list[str]) -> None:
        self._remove_staging_directory()  # git cannot resume a transfer.
        self._staging_directory.mkdir(parents=True)
        log = CommandLog(self.target)
        # Clip keys hash the files, so their line endings must not depend on the user's settings.
        git_command = ["git", "-C", str(self._staging_directory), "-c", "core.autocrlf=false"]
        for arguments in (
            ["init", "--quiet"],
            ["remote", "add", "origin", self._source.url],
            ["fetch", "--progress", *fetch_arguments],
            ["checkout", "--quiet", "--detach", self._source.commit],
            ["submodule", "update", "--init", "--recursive", "--progress"],
        ):
            log.run_command([*git_command, *arguments], TIMEOUT_SECONDS, _GIT_VARIABLES)

    def _remove_staging_directory(self) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._staging_directory)
