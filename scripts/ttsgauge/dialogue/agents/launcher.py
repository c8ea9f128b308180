"""Start and supervise the agent under test: an external one, X-Talk, or the reference agent."""

import threading
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ttsgauge.core import credentials
from ttsgauge.core.errors import ClipError
from ttsgauge.core.logging import append_log_path, get_logger
from ttsgauge.dialogue.agent_url import resolve_agent_url
from ttsgauge.dialogue.cases.plan import RunPlan
from ttsgauge.dialogue.client.events import CaseError
from ttsgauge.dialogue.client.protocols.base import AgentAddress
from ttsgauge.dialogue.config import DialogueConfig
from ttsgauge.engines.external.xtalk import create_xtalk_environment
from ttsgauge.workers.client import Worker
from ttsgauge.workers.environment import Environment
from ttsgauge.workers.gpu import DeviceRequest

logger = get_logger(__name__)

REFERENCE_AGENT_MODULE = "ttsgauge.dialogue.agents.reference_agent"
_STOP_TIMEOUT_SECONDS = 5


class Agent:
    """An agent at a fixed address, whose process ttsgauge does not manage.

    `settings` is the free-form JSON that is written to service_config.json.
    """

    needs_recording_path = False  # whether the agent writes its own recording of each session

    def __init__(self, title: str, settings: dict[str, Any], address: AgentAddress) -> None:
        self.title, self.settings, self._address = title, settings, address

    def get_address(self) -> AgentAddress:
        return self._address

    def describe_exit(self) -> str:
        """Describe the exit status of the agent's process, or return "" if no exit is known."""
        return ""

    def close(self) -> None:
        """Stop the agent's process, if ttsgauge started it."""


class ManagedAgent(Agent):
    """An agent in a worker process that starts on first use, and restarts if it exits or hangs."""

    def __init__(
        self,
        title: str,
        settings: dict[str, Any],
        start_worker: Callable[[], Worker],
        *,
        timeout: float,
        api_key: str = "",
        needs_recording_path: bool = False,
    ) -> None:
        super().__init__(title, settings, AgentAddress("", api_key))
        self.needs_recording_path = needs_recording_path
        self._start_worker, self._timeout = start_worker, timeout
        self._worker: Worker | None = None
        self._startup_error = ""
        self._lock = threading.Lock()

    def get_address(self) -> AgentAddress:
        """Start the worker if necessary. Raise CaseError if it has ever failed to start."""
        with self._lock:
            if self._worker and not self._worker.describe_exit():
                try:
                    return self._request_address(self._worker)
                except ClipError as error:
                    message = f"dialogue: the worker of {self.title} is unresponsive ({error})"
                    logger.warning(append_log_path(message))
                    self._worker.close()
            if not self._startup_error:
                logger.info("dialogue: starting %s%s", self.title, " again" if self._worker else "")
                try:
                    self._worker = self._start_worker()
                    return self._request_address(self._worker)
                except ClipError as error:
                    self._startup_error = f"the agent did not start: {error}"
                    logger.warning(append_log_path(f"dialogue: {self._startup_error}"))
            raise CaseError(self._startup_error)

    def describe_exit(self) -> str:
        if not self._lock.acquire(blocking=False):
            return ""  # Another thread is restarting the worker.
        try:
            return self._worker.describe_exit(timeout=0.5) if self._worker else ""
        finally:
            self._lock.release()

    def close(self) -> None:
        if not self._worker:
            return
        try:
            if not self._worker.describe_exit():
                self._worker.call_adapter({"stop": True}, _STOP_TIMEOUT_SECONDS)
        except ClipError as error:
            logger.debug("The stop request to the worker of %s failed (%s).", self.title, error)
        finally:
            self._worker.close()

    def _request_address(self, worker: Worker) -> AgentAddress:
        port = worker.call_adapter({"stop": False}, max(self._timeout, _STOP_TIMEOUT_SECONDS))
        return AgentAddress(f"http://127.0.0.1:{port}", self._address.api_key)


def create_agent_device_request(config: DialogueConfig) -> DeviceRequest | None:
    """Describe the device that the agent needs. Return None if ttsgauge does not start it."""
    if config.is_external:
        return None
    is_xtalk = config.server is not None
    try:
        interpreter_path = Environment(config.python if is_xtalk else None).find_interpreter()
    except ValueError:
        return None  # The preflight reports the missing interpreter.
    title = "X-Talk" if is_xtalk else "The reference agent's Whisper"
    return DeviceRequest(title, True, interpreter_path, cpu_setting=None, is_user_code=is_xtalk)


def create_agent(plan: RunPlan, recognizer_record: Path | None, voice_record: Path | None) -> Agent:
    """Return the agent that `plan` tests, without starting it.

    `recognizer_record` and `voice_record` are `Weights` files, used only by the reference agent.
    """
    config = plan.config
    if device_request := create_agent_device_request(config):
        device_request.log_device()
    if config.is_external:
        return _create_external_agent(config)
    if config.server:
        return _create_xtalk_agent(plan)
    assert recognizer_record
    assert voice_record
    return _create_reference_agent(plan, recognizer_record, voice_record)


def _create_external_agent(config: DialogueConfig) -> Agent:
    adapter = config.adapter_source
    address = AgentAddress(
        resolve_agent_url(config.url or ""),
        credentials.resolve_literal_or_placeholder(config.api_key or ""),
        protocol="adapter" if adapter else config.protocol,
        model=config.model or "",
        voice=config.voice or "",
        instructions=config.instructions or "",
        options=credentials.resolve_placeholders(config.options or {}),
        adapter=adapter,
        load_timeout=config.load_timeout,
    )
    title = f"the agent behind {adapter.file.name}" if adapter else f"the agent at {config.url}"
    settings = {"url": config.url} if config.url else {}
    return Agent(title, settings | config.connection_settings, address)


def _create_xtalk_agent(plan: RunPlan) -> ManagedAgent:
    config, server_config = plan.config, plan.server_config
    assert config.server
    assert server_config
    realtime_api = server_config["service_config"].get("realtime_api")
    api_keys = realtime_api.get("api_keys") if isinstance(realtime_api, dict) else None
    environment = create_xtalk_environment(config.python)
    return ManagedAgent(
        f"X-Talk with {Path(config.server).name}",
        server_config,
        partial(
            Worker, "xtalk_server", server_config, environment, Path.cwd(), config.load_timeout
        ),
        timeout=config.timeout,
        api_key=str(api_keys[0]) if api_keys else "",
        needs_recording_path=True,
    )


def _create_reference_agent(
    plan: RunPlan, recognizer_record: Path, voice_record: Path
) -> ManagedAgent:
    config = plan.config
    language_counts = Counter(line.language for case in plan.cases for line in case.lines)
    [(language, _)] = language_counts.most_common(1)
    settings = {
        "language": language,
        "with_vad": plan.options.with_vad,
        "vad_redemption_ms": plan.options.effective_redemption_ms,
    }
    worker_arguments = settings | {
        "recognizer_record": str(recognizer_record),
        "voice_record": str(voice_record),
    }
    return ManagedAgent(
        f"ttsgauge's reference agent (Silero VAD, Whisper {config.reference.asr}, Piper)",
        {"ttsgauge_reference_agent": config.reference.to_dict() | settings},
        partial(
            Worker,
            REFERENCE_AGENT_MODULE,
            worker_arguments,
            Environment(),
            Path.cwd(),
            config.load_timeout,
        ),
        timeout=config.timeout,
    )
