"""Device selection in the preflight and in jobs, with a fake NVIDIA driver."""

import json
import re

import pytest

from tests.fakes.models import build_system_settings, open_system_engine
from tests.support.gpu import (
    FAKE_GPU,
    NO_KERNEL_ERROR,
    count_probes,
    create_fake_interpreter,
    create_gpu_system,
    create_unsupported_interpreter,
)
from tests.support.helpers import TOY_TTS, StudyDirectory, create_toy_system, parse_started_jobs
from ttsgauge.asr.whisper.models import get_whisper_weight_source
from ttsgauge.core.errors import UserError
from ttsgauge.engines.base import Request
from ttsgauge.engines.batch_synthesis import synthesize_files
from ttsgauge.engines.cache_key import SynthesisCacheKey
from ttsgauge.engines.system import System
from ttsgauge.judges.arousal import ArousalJudge, ArousalSettings
from ttsgauge.latency.vendor import VendorClient
from ttsgauge.suite import create_system_checks
from ttsgauge.workers import gpu_probe
from ttsgauge.workflow.preflight import find_gpu_problems

pytestmark = pytest.mark.slow


def test_preflight_lists_each_environment_that_cannot_use_the_gpu(tmp_path, fake_driver):
    import torch

    if not torch.version.cuda:
        pytest.skip("needs a CUDA build of torch")
    python = create_unsupported_interpreter(tmp_path / "venv")
    systems = {
        "function": create_gpu_system(python),
        "script": {"engine": "command", "command": f"{python} toy_tts.py {{output}}"},
        "on_cpu": create_gpu_system(python) | {"gpu": False},
        "supported": create_gpu_system(create_fake_interpreter(tmp_path / "supported")),
    }
    study = StudyDirectory(
        tmp_path,
        systems=systems,
        gate={"model": "tiny"},
        judges=["arousal"],
        dialogue={},
        quality=True,
    )
    output = study.run_snakemake(succeeds=False, environment=fake_driver | {"HF_HUB_OFFLINE": "1"})

    problems = dict(
        line.removeprefix("  - ").split(": ", 1) for line in output.splitlines() if FAKE_GPU in line
    )
    # These run the installed torch, against the fake driver.
    in_process_models = {"Whisper", "Arousal", "The reference agent's Whisper", "The quality job"}
    assert problems.keys() == {"function", "script", *in_process_models}
    assert all("driver on your system is too old" in problems[name] for name in in_process_models)
    assert "set gate.gpu: false" in problems["Whisper"]
    assert "set arousal.gpu: false" in problems["Arousal"]
    assert "set quality.gpu: false" in problems["The quality job"]
    assert f"in {python}, torch 2.3.1, built for CUDA 12.1" in problems["function"]
    assert NO_KERNEL_ERROR in problems["script"]
    assert count_probes(python) == 1
    assert not study.results.exists()


def test_job_logs_its_device_and_finished_study_is_not_probed(tmp_path, fake_driver):
    python = create_fake_interpreter(tmp_path / "venv")
    study = StudyDirectory(tmp_path, systems={"mine": create_gpu_system(python)})
    target, environment = "results/systems/mine/audio.csv", {"CUDA_VISIBLE_DEVICES": "2,3"}
    output = study.run_snakemake(target, environment=fake_driver | environment)
    expected = "synthesize mine: the model is given the GPU, Fake GPU 2 (sm_61"
    assert expected in output
    assert expected in (study.results / "logs/systems/mine/synthesize.log").read_text()

    probe_count = count_probes(python)
    assert not parse_started_jobs(study.run_snakemake(target, environment=fake_driver))
    assert count_probes(python) == probe_count


def test_cluster_preflight_does_not_probe_the_login_node(tmp_path, fake_driver):
    python = create_unsupported_interpreter(tmp_path / "venv")
    study = StudyDirectory(tmp_path, systems={"mine": create_gpu_system(python)})
    slurm_arguments = ["--workflow-profile", "slurm", "--slurm-status-command", "squeue"]
    slurm_arguments += ["--slurm-init-seconds-before-status-checks", "1"]
    slurm_arguments += ["--seconds-between-status-checks", "1"]
    assert "Nothing is missing" in study.run_snakemake(
        "preflight", *slurm_arguments, environment=fake_driver
    )
    assert not count_probes(python)


@pytest.mark.usefixtures("fake_driver")
def test_preflight_probes_only_built_conda_environments(tmp_path):
    create_unsupported_interpreter(tmp_path / "vallex")
    systems = [
        System(name, build_system_settings({"engine": name}), [name])
        for name in ("vallex", "emotivoice")
    ]
    [(keys, problem)] = find_gpu_problems(
        create_system_checks(systems), lambda pinned_file: tmp_path / pinned_file.stem / "python"
    )
    assert keys == ["vallex"]
    assert NO_KERNEL_ERROR in problem


@pytest.mark.usefixtures("fake_driver")
def test_unsupported_gpu_aborts_the_job_without_failing_clips(tmp_path):
    settings = create_gpu_system(create_unsupported_interpreter(tmp_path))
    settings = build_system_settings(
        settings | {"function": f"{TOY_TTS}:synthesize", "workdir": str(tmp_path)}
    )
    with pytest.raises(UserError, match=NO_KERNEL_ERROR):
        synthesize_files(
            {tmp_path / "1.wav": Request("Hello.")}, SynthesisCacheKey(settings, None), "mine"
        )
    with pytest.raises(UserError, match=NO_KERNEL_ERROR):
        VendorClient("mine", settings, None, [], 0, tmp_path).open_engines(1)


def test_gpu_false_hides_the_jobs_gpu_from_the_worker(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    settings = create_toy_system("cpu") | {
        "function": f"{TOY_TTS}:synthesize",
        "workdir": str(tmp_path),
    }
    with open_system_engine(settings) as engine:
        list(engine.stream_audio(Request("Hello.", "angry", 0.5)))
    assert json.loads((tmp_path / "calls.log").read_text())["gpus"] == ""


def test_missing_kernel_error_aborts_the_job_without_failing_clips(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (tmp_path / "model.py").write_text(
        f"def synthesize(text): raise RuntimeError({NO_KERNEL_ERROR!r})"
    )
    settings = build_system_settings(
        {"engine": "python", "function": f"{tmp_path}/model.py:synthesize"}
    )
    with pytest.raises(UserError, match=f"{NO_KERNEL_ERROR}.*set gpu: false"):
        synthesize_files(
            {tmp_path / "1.wav": Request("Hello.")}, SynthesisCacheKey(settings, None), "mine"
        )


def test_in_process_models_reject_an_unusable_gpu_unless_gpu_is_false(fetch, monkeypatch, capsys):
    import torch

    from ttsgauge.asr.whisper.recognizer import WhisperRecognizer

    if not torch.version.cuda or torch.cuda.is_available():
        pytest.skip("needs a CUDA build of torch, and no GPU")
    weights = fetch(get_whisper_weight_source("tiny"))
    monkeypatch.setattr(gpu_probe, "find_gpu", lambda: FAKE_GPU)
    with pytest.raises(UserError, match=r"cannot use Fake GPU.*set gate\.gpu: false"):
        WhisperRecognizer(weights, "en")
    with pytest.raises(UserError, match=r"cannot use Fake GPU.*set arousal\.gpu: false"):
        ArousalJudge(ArousalSettings(), weights)
    WhisperRecognizer(weights, "en", gpu=False)
    assert "Whisper runs on the CPU (gpu: false)" in capsys.readouterr().err


def test_only_jobs_that_use_the_gpu_hold_its_lock(tmp_path):
    systems = {
        language: create_toy_system(language) | {"language": language} for language in ("en", "zh")
    }
    gate = {"model": {"en": "tiny", "zh": "paraformer-zh"}, "paraformer": {"gpu": False}}
    study = StudyDirectory(
        tmp_path,
        systems=systems,
        sentences=["The kettle is on.", "请把门关上。"],
        gate=gate,
        judges=["arousal"],
        arousal={"gpu": False},
        quality=True,
    )
    jobs = re.findall(r"^rule \w+:\n(?: +.*\n)+", study.run_snakemake("--dry-run"), re.MULTILINE)
    gpu_jobs = [job for job in jobs if re.search(r"resources: .*gpu0?=1", job)]
    assert parse_started_jobs("".join(gpu_jobs)) == {("transcribe", "en"), ("measure_quality", "")}
