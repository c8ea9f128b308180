"""Play every planned case run in real time, and store each one as soon as it ends."""

import asyncio
import time
from contextlib import closing
from datetime import UTC, datetime
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ttsgauge.core.audio import Audio
from ttsgauge.core.credentials import mask_settings, redact_secrets
from ttsgauge.core.errors import ClipError, UserError, format_error_line, raise_problems
from ttsgauge.core.filesystem import raise_if_disk_full, write_atomically
from ttsgauge.core.logging import PROGRESS_EXTRA, get_logger
from ttsgauge.core.progress import format_time_remaining, send_progress
from ttsgauge.core.runtime import build_run_metadata, reduce_interpreter_jitter
from ttsgauge.dialogue.agents.launcher import Agent
from ttsgauge.dialogue.cases.discovery import Case
from ttsgauge.dialogue.cases.plan import RunPlan
from ttsgauge.dialogue.cases.script import MAX_CASE_SECONDS
from ttsgauge.dialogue.client.case_run import CaseRun
from ttsgauge.dialogue.client.clips import UserClip, read_line_audio
from ttsgauge.dialogue.client.connection import format_trace_lines
from ttsgauge.dialogue.client.events import CaseError
from ttsgauge.dialogue.client.noise import read_noise_file
from ttsgauge.dialogue.client.recording import mix_recording, write_recording
from ttsgauge.dialogue.client.session import ClientSession
from ttsgauge.dialogue.evaluation.records import PlaybackMetadata
from ttsgauge.dialogue.layout import DialogueLayout, write_sorted_json
from ttsgauge.engines.external.base import iter_strings
from ttsgauge.engines.output_monitor import record_model_outputs
from ttsgauge.engines.watched_files import WatchScope

logger = get_logger(__name__)


def play_cases(
    plan: RunPlan, agent: Agent, agent_fingerprint: str, layout: DialogueLayout
) -> PlaybackMetadata:
    """Play the runs that cannot be resumed, store them in `layout`, and close `agent`.

    `agent_fingerprint` is a digest of the agent's code and files, for the resume keys. A run that
    fails is stored with its error. Raise UserError if an audio file is unusable.
    """
    start_time = datetime.now(UTC)
    _check_line_audio(plan.cases)
    noise_by_case = _load_noise_files(plan)
    pending_runs = _prepare_pending_runs(plan, agent_fingerprint, layout)
    with (
        record_model_outputs(WatchScope(list(iter_strings(plan.server_config)))),
        TemporaryDirectory(prefix="ttsgauge-", ignore_cleanup_errors=True) as temp_directory,
        closing(agent),
    ):
        write_sorted_json(layout.service_config, mask_settings(agent.settings))
        write_sorted_json(layout.test_config, plan.effective_test_config)
        reduce_interpreter_jitter()
        runner = _CaseRunner(plan, agent, layout, Path(temp_directory), pending_runs, noise_by_case)
        asyncio.run(runner.play_pending_runs())
    resumed_count = len(plan.runs) - len(pending_runs)
    metadata: dict[str, Any] = build_run_metadata(start_time)
    return PlaybackMetadata(**metadata, agent=agent.title, resumed=resumed_count)


def _check_line_audio(cases: list[Case]) -> None:
    """Raise UserError if a clip cannot be decoded, or a case's clips exceed `MAX_CASE_SECONDS`."""
    problems = []
    for case in cases:
        total_seconds = 0.0
        for line in case.lines:
            assert line.audio_path
            try:
                audio = read_line_audio(line.audio_path)
                total_seconds += len(audio.samples) / audio.rate
            except ClipError as error:
                problems.append(
                    f"{line.location}: cannot use {line.audio_path.name}: {error}. Replace it."
                )
            if total_seconds > MAX_CASE_SECONDS:
                problems.append(
                    f"{line.location}: case '{case.name}' exceeds {MAX_CASE_SECONDS} s. Split it."
                )
                break
    raise_problems(problems)


def _load_noise_files(plan: RunPlan) -> dict[str, Audio]:
    """Return the audio of each case that has a noise file. Raise UserError if one is unusable."""
    if not all(planned.condition.is_clean for planned in plan.conditions.values()):
        import_module("ttsgauge.dialogue.client.channel")  # This would delay a concurrent run.
    read_cached_file, noise_by_case = cache(read_noise_file), {}
    for case_name, planned in plan.conditions.items():
        if not (planned.noise_source and planned.noise_path):
            continue
        try:
            noise_by_case[case_name] = read_cached_file(planned.noise_path.resolve())
        except ClipError as error:
            raise UserError(
                f"{planned.noise_source.noise_location}: cannot use {planned.noise_path} as noise: "
                f"{error}. Replace it."
            ) from None
    return noise_by_case


def _prepare_pending_runs(
    plan: RunPlan, agent_fingerprint: str, layout: DialogueLayout
) -> list[tuple[Case, CaseRun]]:
    """Archive the stored runs that `plan` supersedes. Return an empty record per run to play."""
    resume_keys = {
        case.name: plan.compute_resume_key(case, agent_fingerprint) for case in plan.cases
    }
    pending_runs = {run.name: run for run in plan.runs}
    unselected_names = set(plan.unselected_case_names)
    for run_files in layout.find_stored_runs():
        stored_run = CaseRun.from_record(run_files.record)
        planned_run = pending_runs.get(run_files.name)
        is_current = (
            planned_run is not None and stored_run.resume_key == resume_keys[planned_run.case.name]
        )
        if (
            plan.config.resume
            and is_current
            and not stored_run.error
            and run_files.recording.exists()
        ):
            del pending_runs[run_files.name]
        elif stored_run.case_name not in unselected_names:
            run_files.archive_files()
    for run_name in pending_runs:
        layout.get_run_files(run_name).archive_files()
    conditions = {case_name: planned.condition for case_name, planned in plan.conditions.items()}
    return [
        (
            run.case,
            CaseRun(
                run.case.name,
                run.repeat,
                resume_keys[run.case.name],
                condition=conditions[run.case.name],
            ),
        )
        for run in pending_runs.values()
    ]


class _CaseRunner:
    def __init__(
        self,
        plan: RunPlan,
        agent: Agent,
        layout: DialogueLayout,
        temp_directory: Path,
        pending_runs: list[tuple[Case, CaseRun]],
        noise_by_case: dict[str, Audio],
    ) -> None:
        self._noise_by_case = noise_by_case
        self._plan, self._agent, self._layout = plan, agent, layout
        self._temp_directory, self._pending_runs = temp_directory, pending_runs
        self._finished_count, self._start_time = 0, time.monotonic()

    async def play_pending_runs(self) -> None:
        queue = iter(self._pending_runs)

        async def consume_queue() -> None:
            for case, run in queue:
                await self._play_run(case, run)

        await asyncio.gather(*(consume_queue() for _ in range(self._plan.options.concurrency)))

    async def _play_run(self, case: Case, run: CaseRun) -> None:
        """Play and store one run. Blocking work runs in threads, so as not to delay other runs."""
        plan, agent = self._plan, self._agent
        session = ClientSession(run, case, [], plan.options, plan.config.timeout)
        session.noise_audio = self._noise_by_case.get(case.name)
        server_recording_path = None
        if agent.needs_recording_path:
            server_recording_path = self._temp_directory / f"{run.name}.wav"
        try:
            session.clips = await asyncio.to_thread(self._load_clips, case)
            address = await asyncio.to_thread(agent.get_address)
            logger.info("dialogue: playing %s", run.name, extra=PROGRESS_EXTRA)
            await session.play_case(address, server_recording_path)
        except CaseError as error:
            message = str(error)
            if run.protocol and (exit_description := await asyncio.to_thread(agent.describe_exit)):
                message += f"; its process {exit_description}"
            run.error = redact_secrets(message)
        except Exception as error:  # The other runs continue.
            logger.debug("dialogue: %s raised an exception", run.name, exc_info=error)
            run.error = f"it could not be played: {format_error_line(error)}"
        if run.error:
            raise_if_disk_full(self._layout.directory)
        await asyncio.to_thread(self._store_session, session)
        self._log_progress(run)

    def _load_clips(self, case: Case) -> list[UserClip]:
        paths = (line.audio_path for line in case.lines if line.audio_path)
        with_vad = self._plan.options.with_vad
        return [UserClip.from_audio(read_line_audio(path), with_vad) for path in paths]

    def _store_session(self, session: ClientSession) -> None:
        """Write the trace, the recording and, last, the record that marks the run as stored."""
        run, run_files = session.run, self._layout.get_run_files(session.run.name)
        clock_origin = run.clock_origin or (session.trace[0].time if session.trace else 0)
        trace_lines = format_trace_lines(session.trace, clock_origin)
        trace_text = "".join(f"{redact_secrets(line)}\n" for line in trace_lines)
        write_atomically(run_files.trace, trace_text.encode(errors="replace"))
        if run.duration:
            user_audio = [
                (turn.start, clip.audio)
                for turn, clip in zip(run.turns, session.clips, strict=False)
            ]
            if session.channel:
                user_audio = [(0, session.channel.get_sent_audio())]
                run.levels = session.channel.measure_levels()
            stereo_samples = mix_recording(
                run.duration, user_audio, session.agent_audio, session.agent_rate
            )
            write_recording(run_files.recording, stereo_samples)
        run.write_record(run_files.record)

    def _log_progress(self, run: CaseRun) -> None:
        self._finished_count += 1
        finished_count, total_count = self._finished_count, len(self._pending_runs)
        outcome = run.error or f"played in {run.duration:.0f} s"
        send_progress(self._start_time, finished_count, total_count, "case runs")
        time_remaining = format_time_remaining(self._start_time, finished_count, total_count)
        logger.info(
            "dialogue: [%d/%d] %s: %s (%s)",
            finished_count,
            total_count,
            run.name,
            outcome,
            time_remaining,
            extra=None if run.error else PROGRESS_EXTRA,
        )
