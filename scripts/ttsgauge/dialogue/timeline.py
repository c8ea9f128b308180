"""Plot a case run's timeline: both channels of its recording, with the measured intervals."""

import math
import textwrap
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ttsgauge.core.audio import Audio
from ttsgauge.core.labels import HAN_CHARACTER
from ttsgauge.dialogue.client.case_run import CaseRun
from ttsgauge.dialogue.client.recording import AGENT_CHANNEL, USER_CHANNEL, read_recording
from ttsgauge.dialogue.evaluation.records import CaseRunResult, TurnMetrics
from ttsgauge.dialogue.layout import CaseRunFiles
from ttsgauge.rendering.plotting import COLORS, save_figure

_CHANNEL_BASELINES = {USER_CHANNEL: 1, AGENT_CHANNEL: -1}
_WAVEFORM_SCALE = 0.62
_WIDTH_INCHES = 9
_CHARACTERS_PER_ROW = 120
_BINS_PER_ROW = 1500
_SECONDS_PER_ROW = 16
_MAX_ROWS = 12
_MAX_NOTES = 4
_INTERVAL_COLORS = {"latency": COLORS[2], "barge-in": COLORS[3]}


def save_timeline(run_files: CaseRunFiles, run_result: CaseRunResult) -> None:
    """Write the timeline of a stored case run, unless its session never opened."""
    run = CaseRun.from_record(run_files.record)
    if run.duration:
        recording = read_recording(run_files.recording)
        labels = [
            run.name,
            run.condition.label,
            *run_result.reasons,
            *(turn.text for turn in run_result.turns),
        ]
        save_figure(lambda: plot_timeline(run, run_result, recording), labels, *run_files.timeline)


def plot_timeline(run: CaseRun, result: CaseRunResult, recording: Audio) -> Figure:
    row_count = min(math.ceil(run.duration / _SECONDS_PER_ROW), _MAX_ROWS)
    row_seconds = run.duration / row_count
    caption_lines = _build_caption_lines(result)
    height_inches = 0.9 + 2.1 * row_count + 0.15 * len(caption_lines)
    figure = Figure(figsize=(_WIDTH_INCHES, height_inches), layout="constrained")
    turn_boundaries = [*(turn.speech_start for turn in run.turns), run.duration]
    detected_ends = [time for turn in run.turns for time in turn.detected_ends]
    transcript_times = [transcript.time for transcript in run.transcripts if transcript.is_final]
    stop_times = [reply.stopped_at for reply in run.replies if reply.stopped_at is not None]
    event_series = [
        ("end of turn detected", "|", -1.8, detected_ends),
        ("transcript", ".", -2.1, transcript_times),
        ("reply stopped", "x", -1.8, stop_times),
    ]
    for row_index, axes in enumerate(figure.subplots(row_count, squeeze=False)[:, 0]):
        row_end = (row_index + 1) * row_seconds
        axes.set(xlim=(row_index * row_seconds, row_end), ylim=(-2.3, 2.1))
        axes.set_yticks(list(_CHANNEL_BASELINES.values()), ["User", "Agent"])
        for channel in _CHANNEL_BASELINES:
            _draw_waveform(axes, recording, channel)
        for turn, (start_time, end_time) in zip(
            result.turns, pairwise(turn_boundaries), strict=False
        ):
            _draw_turn(axes, turn, min(end_time, row_end) - start_time)
        for label, marker, y_position, times in event_series:
            axes.plot(times, [y_position] * len(times), marker, color="black", label=label)
        if run.condition.noise:  # The noise may hide the speech in the waveform.
            _draw_speech_spans(axes, run)
    axes.set_xlabel("Seconds")
    patches = [
        Patch(color=color, alpha=0.2, label=interval_name)
        for interval_name, color in _INTERVAL_COLORS.items()
    ]
    handles = [*patches, *axes.lines]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)
    title = _truncate_text(run.case_name, 70)
    if run.repeat > 1:
        title += f", repeat {run.repeat}"
    if not result.condition.is_clean:
        title += f" ({_truncate_text(result.condition.label, 70)})"
    figure.suptitle("\n".join([f"{title}: {result.status}", *caption_lines]), fontsize=9)
    return figure


def _build_caption_lines(result: CaseRunResult) -> list[str]:
    """Return the first reasons, and the first notes wrapped to the figure's width."""
    lines = [_truncate_text(reason, _CHARACTERS_PER_ROW) for reason in result.reasons[:2]]
    for note in result.notes[:_MAX_NOTES]:
        lines += textwrap.wrap(f"Not a failure: {note}", _CHARACTERS_PER_ROW)
    if len(result.notes) > _MAX_NOTES:
        lines.append(f"and {len(result.notes) - _MAX_NOTES} more in dialogue_table.md")
    return lines


def _draw_waveform(axes: Axes, recording: Audio, channel: int) -> None:
    """Draw the peak envelope of the part of `channel` that lies within the x limits."""
    start_index, end_index = (round(time * recording.rate) for time in axes.get_xlim())
    amplitudes = np.abs(recording.samples[start_index:end_index, channel])
    bin_starts = np.arange(0, len(amplitudes), max(1, len(amplitudes) // _BINS_PER_ROW))
    peaks = np.maximum.reduceat(amplitudes, bin_starts) * _WAVEFORM_SCALE
    times, baseline = (start_index + bin_starts) / recording.rate, _CHANNEL_BASELINES[channel]
    axes.fill_between(
        times, baseline - peaks, baseline + peaks, color=COLORS[channel], linewidth=0.3
    )


def _draw_speech_spans(axes: Axes, run: CaseRun) -> None:
    """Underline the user's speech with one line, which NaN interrupts between the turns."""
    spans = [
        (turn.speech_start, turn.speech_end, np.nan) for turn in run.turns if not turn.is_silent
    ]
    times = np.ravel(spans)
    axes.plot(
        times, np.full(len(times), 0.3), color="black", solid_capstyle="butt", label="user's speech"
    )


def _draw_turn(axes: Axes, turn: TurnMetrics, label_seconds: float) -> None:
    """Draw a played turn's intervals, and its text truncated to a width of `label_seconds`."""
    assert turn.speech_start_s is not None
    assert turn.speech_end_s is not None
    x_min, x_max = axes.get_xlim()
    show_labels = x_max - x_min <= 2 * _SECONDS_PER_ROW
    if turn.stopped:
        barge_in_ms, barge_in_prefix = turn.stop_ms, "stop "
    else:
        barge_in_ms, barge_in_prefix = turn.talked_over_ms, "did not stop, "
        if turn.stopped is None:
            barge_in_prefix = "silent after "
    for interval_name, start_time, duration_ms, prefix, alignment in (
        ("latency", turn.speech_end_s, turn.latency_ms, "", "bottom"),
        ("barge-in", turn.speech_start_s, barge_in_ms, barge_in_prefix, "top"),
    ):
        if duration_ms is None:
            continue
        end_time = start_time + duration_ms / 1000
        if start_time > x_max or end_time < x_min:
            continue
        axes.axvspan(
            start_time,
            end_time,
            0.16,
            0.89,
            color=_INTERVAL_COLORS[interval_name],
            alpha=0.2,
            linewidth=0,
        )
        center_time = (start_time + end_time) / 2
        if show_labels and x_min <= center_time < x_max:
            label = f"{prefix}{duration_ms:.0f} ms"
            axes.text(center_time, 0, label, ha="center", va=alignment, fontsize=8)
    if show_labels and x_min <= turn.speech_start_s < x_max:
        max_width = int(label_seconds / (x_max - x_min) * _CHARACTERS_PER_ROW) - 4
        label = f"{turn.turn}. {_truncate_text(turn.text, max_width)}"
        axes.text(turn.speech_start_s, 1.75, label, fontsize=8)


def _truncate_text(text: str, max_width: int) -> str:
    """Truncate `text` to `max_width` Latin characters. Han characters are twice as wide."""
    max_length = max_width // 2 if HAN_CHARACTER.search(text) else max_width
    return text if len(text) <= max_length else f"{text[: max(max_length - 1, 0)]}…"
