"""Measure and judge the stored case runs, and assemble the evaluation."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.errors import UserError
from ttsgauge.core.logging import get_logger
from ttsgauge.core.progress import format_count, iter_batches
from ttsgauge.dialogue.cases.discovery import Case
from ttsgauge.dialogue.cases.plan import PlannedRun, RunPlan
from ttsgauge.dialogue.client.case_run import CaseRun
from ttsgauge.dialogue.client.recording import read_recording, write_mp3
from ttsgauge.dialogue.config import LlmJudgeConfig
from ttsgauge.dialogue.evaluation.llm_judge import Judgement, LlmJudge, build_prompt
from ttsgauge.dialogue.evaluation.metrics import measure_turns, summarize_turns
from ttsgauge.dialogue.evaluation.records import (
    ERROR,
    FAILED,
    CaseResult,
    CaseRunResult,
    Evaluation,
    EvaluationMetadata,
    MetricSummary,
    PlaybackMetadata,
    TurnMetrics,
)
from ttsgauge.dialogue.evaluation.reply_transcription import (
    UntranscribedReply,
    find_untranscribed_replies,
    transcribe_replies,
)
from ttsgauge.dialogue.evaluation.unanswered import (
    build_case_notes,
    build_run_notes,
    explain_unanswered_turns,
)
from ttsgauge.dialogue.evaluation.verdict import (
    NO_TRANSCRIPT_REASON,
    Violation,
    check_criteria,
    combine_statuses,
    describe_client_stops,
    describe_unchecked_criteria,
    describe_unmeasured_times,
)
from ttsgauge.dialogue.layout import DialogueLayout, write_sorted_json

logger = get_logger(__name__)

_THREAD_COUNT = 4


@dataclass
class _MeasuredRun:
    case: Case
    run: CaseRun
    turns: list[TurnMetrics]
    untranscribed_replies: list[UntranscribedReply]
    judgement: Judgement | None = None

    def find_violations(self) -> list[Violation]:
        if self.run.error:
            return [Violation(self.run.error)]
        criteria, violations = self.case.criteria, []
        for reply in self.untranscribed_replies:
            if reply.error:
                turn_number = reply.metrics.turn
                violations.append(Violation(f"turn {turn_number}: {reply.error}", ERROR))
                phrases = dict(criteria.reply_contains)
                del phrases[str(turn_number)]
                criteria = criteria.replace_fields(reply_contains=phrases)
        violations += check_criteria(self.turns, criteria)
        if self.judgement and not self.judgement.passed:
            status = ERROR if self.judgement.passed is None else FAILED
            violations.append(Violation(f"judge_asr: {self.judgement.reason}", status))
        return violations


def evaluate_cases(
    plan: RunPlan,
    layout: DialogueLayout,
    playback_metadata: PlaybackMetadata,
    study_name: str,
    asr_weights: Sequence[Weights] = (),
) -> Evaluation:
    """Evaluate the case runs that `layout` stores, and write each one's MP3 and transcript log.

    Raise UserError if the record or the recording of a planned run is missing.
    """
    measured_runs: list[_MeasuredRun] = []
    with ThreadPoolExecutor(_THREAD_COUNT) as executor:
        for batch in iter_batches(plan.runs, _THREAD_COUNT, "dialogue, measuring", "case runs"):
            measured_runs += executor.map(
                lambda planned_run: _measure_run(planned_run, layout, plan.config.asr), batch
            )
    reply_asr = transcribe_replies(
        [reply for measured_run in measured_runs for reply in measured_run.untranscribed_replies],
        asr_weights,
        layout.transcript_cache,
    )
    _judge_runs(measured_runs, plan.options.judge_llm, layout)
    for measured_run in measured_runs:
        run_files = layout.get_run_files(measured_run.run.name)
        write_sorted_json(run_files.transcripts, _build_transcript_log(measured_run))
    case_results = {
        case.name: _build_case_result(
            [measured_run for measured_run in measured_runs if measured_run.case is case]
        )
        for case in plan.cases
    }
    protocols = sorted({measured_run.run.protocol for measured_run in measured_runs} - {""})
    metadata = EvaluationMetadata(
        **asdict(playback_metadata),
        study=study_name,
        skipped_folders=plan.test_set.skipped_names,
        left_out=plan.unselected_case_names,
        protocols=protocols,
        concurrency=plan.options.concurrency,
        with_vad=plan.options.with_vad,
        vad_redemption_ms=_get_applied_redemption_ms(
            plan, [measured_run.run for measured_run in measured_runs]
        ),
        audio_only=any(measured_run.run.audio_only for measured_run in measured_runs),
        reply_asr=reply_asr,
    )
    return Evaluation(metadata, case_results, _summarize_completed_runs(measured_runs))


def _get_applied_redemption_ms(plan: RunPlan, runs: list[CaseRun]) -> int | None:
    """Return None if an external server used its own value, which a client cannot set or read."""
    if plan.config.is_external and not plan.options.with_vad:
        if reported_values := {run.vad_redemption_ms for run in runs if run.vad_redemption_ms}:
            return reported_values.pop() if len(reported_values) == 1 else None
        protocols = {run.protocol for run in runs} - {""}
        return plan.options.vad_redemption_ms if protocols == {"C"} else None
    return int(plan.options.effective_redemption_ms)  # The server's config may have a float.


def _measure_run(
    planned_run: PlannedRun, layout: DialogueLayout, asr_model: str | None
) -> _MeasuredRun:
    """Measure a stored case run, and write its MP3 while the recording is in memory."""
    case, run_files = planned_run.case, layout.get_run_files(planned_run.name)
    run = CaseRun.from_record(run_files.record) if run_files.record.exists() else None
    if not run or (run.duration and not run_files.recording.exists()):
        path = run_files.recording if run else run_files.record
        raise UserError(f"{path} is missing. Restore it, or run with --forcerun play_cases.")
    recording = read_recording(run_files.recording) if run.duration else None
    turns, untranscribed_replies = measure_turns(run, case.lines, case.criteria, recording), []
    if recording:
        write_mp3(run_files.mp3, recording)
        if not run.error:
            untranscribed_replies = find_untranscribed_replies(
                case, run, turns, recording, asr_model
            )
    return _MeasuredRun(case, run, turns, untranscribed_replies)


def _judge_runs(
    measured_runs: list[_MeasuredRun], config: LlmJudgeConfig | None, layout: DialogueLayout
) -> None:
    """Set `judgement` on each run whose case has judge_asr. An aborted run always fails."""
    pending_runs = []
    for measured_run in measured_runs:
        if not measured_run.case.criteria.judge_asr:
            continue
        if measured_run.run.error:
            measured_run.judgement = Judgement(False, measured_run.run.error)
        elif measured_run.run.lacks_transcripts:
            measured_run.judgement = Judgement(None, NO_TRANSCRIPT_REASON)
        else:
            pending_runs.append(measured_run)
    if not pending_runs:
        return
    assert config
    logger.info(
        "dialogue: requesting verdicts from %s for %s",
        config.model,
        format_count(len(pending_runs), "case run"),
    )
    prompts = [_build_run_prompt(measured_run) for measured_run in pending_runs]
    judgements = LlmJudge(config, layout.judgement_cache).judge_prompts(prompts)
    for measured_run, judgement in zip(pending_runs, judgements, strict=True):
        measured_run.judgement = judgement


def _build_run_prompt(measured_run: _MeasuredRun) -> str:
    expected_texts = [
        turn.text
        for turn in measured_run.turns
        if turn.transcript or turn.turn not in measured_run.case.criteria.no_stop_on
    ]
    transcripts = [
        transcript.text
        for transcript in measured_run.run.transcripts
        if transcript.is_final and transcript.text.strip()
    ]
    return build_prompt(expected_texts, transcripts)


def _build_transcript_log(measured_run: _MeasuredRun) -> dict[str, object]:
    """Return the contents of RUN.asr.json: X-Talk's format, with each line's CER added."""
    transcript_log: dict[str, object] = {
        "expected": [
            {"audio": line.audio_path.name if line.audio_path else None, "text": line.text or None}
            for line in measured_run.case.lines
        ],
        "observed": [
            {
                "action": "finish_asr" if transcript.is_final else "update_asr",
                "text": transcript.text,
                "received_at": measured_run.run.clock_origin + transcript.time,
            }
            for transcript in measured_run.run.transcripts
        ],
        "lines": [
            {"turn": turn.turn, "transcript": turn.transcript, "cer": turn.cer}
            for turn in measured_run.turns
        ],
    }
    if measured_run.judgement:
        transcript_log["judge_asr"] = asdict(measured_run.judgement)
    return transcript_log


def _build_case_result(measured_runs: list[_MeasuredRun]) -> CaseResult:
    """Combine the repeats of one case, which passes only if all of them pass."""
    run_results, case_violations, case_reasons, case_criteria_notes = [], [], [], []
    for measured_run in measured_runs:
        run, violations = measured_run.run, measured_run.find_violations()
        reasons = [violation.reason for violation in violations]
        turns, criteria = measured_run.turns, measured_run.case.criteria
        explain_unanswered_turns(run, turns, criteria)
        criteria_notes = [] if run.error else describe_unchecked_criteria(turns, criteria)
        criteria_notes += describe_client_stops(run, turns)
        criteria_notes += describe_unmeasured_times(turns, criteria)
        case_criteria_notes += criteria_notes
        run_results.append(
            CaseRunResult(
                name=run.name,
                repeat=run.repeat,
                status=combine_statuses(violations),
                reasons=reasons,
                ran_to_end=not run.error,
                turns=turns,
                notes=build_run_notes(turns) + criteria_notes,
                duration_s=round(run.duration, 3) if run.duration else None,
                condition=run.condition,
                levels=run.levels,
            )
        )
        prefix = f"repeat {run.repeat}: " if len(measured_runs) > 1 else ""
        case_reasons += [prefix + reason for reason in reasons]
        case_violations += violations
    summary = _summarize_completed_runs(measured_runs)
    notes = [*build_case_notes(run_results), *dict.fromkeys(case_criteria_notes)]
    return CaseResult(combine_statuses(case_violations), case_reasons, run_results, summary, notes)


def _summarize_completed_runs(measured_runs: list[_MeasuredRun]) -> MetricSummary:
    return summarize_turns(
        [
            turn
            for measured_run in measured_runs
            if not measured_run.run.error
            for turn in measured_run.turns
        ]
    )
