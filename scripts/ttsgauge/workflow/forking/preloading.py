"""The modules that a fork server imports for a job.

These tables only save time: a job imports whatever they omit. They must not name a module whose
import starts a thread.
"""

from dataclasses import dataclass

from ttsgauge import bundled

# Nearly every run needs these, so they are imported while Snakemake starts.
COMMON_MODULES = (
    *("ttsgauge.workflow.job", "ttsgauge.core.output_redirection", "psutil"),
    *("snakemake.io", "snakemake.iocontainers", "snakemake.logging", "numpy.random", "pandas"),
    "ttsgauge.workflow.forking.warm_up:warm_up_common_code",
)
# A job waits for the import in progress, so this lists matplotlib in several parts.
_FIGURE_MODULES = (
    *("matplotlib", "matplotlib.text", "matplotlib.axes", "matplotlib.figure", "fontTools.subset"),
    *("matplotlib.backends.backend_agg", "matplotlib.backends.backend_pdf"),
)
_AUDIO_MODULES = ("ttsgauge.core.audio_decoding",)
_JUDGE_MODULES = ("ttsgauge.judges.ra", "ttsgauge.judges.graded", "ttsgauge.judges.loudness")
_GATE_MODULES = (
    "ttsgauge.asr.whisper.recognizer",
    "ttsgauge.workflow.forking.warm_up:warm_up_gate",
)
# What a step imports only inside functions.
_STEP_MODULES = {
    "adopt_scale": _JUDGE_MODULES,
    "draw_figure": ("scipy.special", *_FIGURE_MODULES),
    "draw_latency": _FIGURE_MODULES,
    "draw_sweep": _FIGURE_MODULES,
    "import_clips": _AUDIO_MODULES,
    "judge_clips": (*_AUDIO_MODULES, *_JUDGE_MODULES),
    "summarise": ("scipy.special", "pydantic.dataclasses"),
    "synthesize": (*_AUDIO_MODULES, "scipy.io.wavfile"),
    "transcribe": (*_AUDIO_MODULES, *_GATE_MODULES),
    "transcribe_timed": (*_AUDIO_MODULES, *_GATE_MODULES),
}
# By the distributions that a rule gives to `get_step`.
_LIBRARY_MODULES = {
    "onnxruntime": ("onnxruntime",),
    "praat-parselmouth": ("parselmouth", "scipy.stats", "scipy.signal"),
    "torch": ("torch", "ttsgauge.judges.features.speech_encoder"),
}
_ENGINE_MODULES = {
    "piper": ("piper_tts", "ttsgauge.engines.local.seeded_onnx", "scipy.stats", "scipy.signal"),
}
# Their modules are imported until the DAG says which steps are pending.
_DEFAULT_STEPS = ("import_clips", "adopt_scale", "judge_clips", "summarise", "draw_figure")
_TIMED_STEPS = ("time_vendors", "play_cases")


@dataclass(frozen=True)
class StepJob:
    """A job that runs `scripts/steps/{step}.py`, with the distributions of its `step` parameter."""

    step: str
    libraries: tuple[str, ...]
    thread_count: int
    engine: str = ""  # of a synthesis job

    @property
    def is_timed(self) -> bool:
        return self.step in _TIMED_STEPS

    @property
    def uses_torch(self) -> bool:
        return "torch" in self.libraries

    def list_modules(self) -> list[str]:
        """List the arguments of `server.import_modules` for this job."""
        return [
            *COMMON_MODULES,
            *(module for name in self.libraries for module in _LIBRARY_MODULES.get(name, ())),
            *_STEP_MODULES.get(self.step, ()),
            *_ENGINE_MODULES.get(self.engine, ()),
            str(bundled.STEPS / f"{self.step}.py"),
        ]


def list_default_modules() -> list[str]:
    return [module for step in _DEFAULT_STEPS for module in StepJob(step, (), 1).list_modules()]
