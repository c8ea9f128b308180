"""The Paraformer client, against a worker that imports a fake funasr."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import yaml

from tests.fakes.models import create_empty_files, read_recorded_calls
from tests.fakes.models.paraformer import crash_on_next_clip, install_fake, set_transcripts
from ttsgauge.asr import paraformer
from ttsgauge.asr.config import ParaformerConfig
from ttsgauge.asr.paraformer import ParaformerRecognizer, get_environment, get_weight_source
from ttsgauge.core.errors import UserError


def create_clip(sample_count, value=0.1):
    return np.full(sample_count, value, dtype=np.float32)


@pytest.fixture
def open_recognizer(fetch):
    def start_worker(values, gpu=True):
        config = ParaformerConfig.from_dict({"timeout": 60, "load_timeout": 120} | values)
        return closing(ParaformerRecognizer(fetch(get_weight_source(config.model)), config, gpu))

    return start_worker


@pytest.mark.slow
def test_seaco_transcribes_clips_individually_and_raises_on_failure(
    tmp_path, open_recognizer, monkeypatch, capsys
):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    values = install_fake(tmp_path, "SeacoParaformer")
    set_transcripts(tmp_path, "今天很好", {4000: "", 5000: "明天", 8000: None})
    with open_recognizer(values) as recognizer:
        clips = [create_clip(6000, 1.5), create_clip(4000, 2**-20), create_clip(5000, -0.25)]
        assert recognizer.transcribe_clips(clips) == ["今天很好", "", "明天"]
        with pytest.raises(UserError, match=r"clip of 0\.5 s \(IndexError: list index"):
            recognizer.transcribe_clips([create_clip(8000)])

    [model_arguments] = read_recorded_calls(tmp_path / "site", "AutoModel")
    assert (model_arguments["ncpu"], model_arguments["device"]) == (1, "cpu")
    calls = read_recorded_calls(tmp_path / "site", "generate")[:3]
    assert [call["first"][0] for call in calls] == [1.5, 2**-20, -0.25]  # Not clipped or rounded.
    assert all(call["weights"] == [0, 1, 2] and not call["cfg"] for call in calls)
    assert capsys.readouterr().err.count("Paraformer runs on the CPU (no GPU is visible)") == 1


@pytest.mark.slow
def test_gpu_false_hides_the_gpu_from_the_worker(tmp_path, open_recognizer, monkeypatch, capsys):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    with open_recognizer(install_fake(tmp_path), gpu=False):
        assert read_recorded_calls(tmp_path / "site", "environment") == [{"visible_gpus": ""}]
    assert "Paraformer runs on the CPU (gpu: false)" in capsys.readouterr().err


@pytest.mark.slow
def test_cuda_error_is_not_attributed_to_model_files(tmp_path, open_recognizer, monkeypatch):
    monkeypatch.setenv("FAKE_FUNASR_ERROR", "CUDA out of memory.")
    with pytest.raises(
        UserError, match=r"out of memory.*gate\.paraformer\.gpu: false"
    ) as exception_info:
        open_recognizer(install_fake(tmp_path))
    assert "files" not in str(exception_info.value)


@pytest.mark.slow
def test_restarts_a_crashed_worker_up_to_max_restarts(tmp_path, open_recognizer, monkeypatch):
    monkeypatch.setattr(paraformer, "MAX_RESTARTS", 1)
    with open_recognizer(install_fake(tmp_path)) as recognizer:
        crash_on_next_clip(tmp_path)
        assert recognizer.transcribe_clips([create_clip(4000)]) == ["你好"]
        crash_on_next_clip(tmp_path)
        with pytest.raises(UserError, match="exited with status 3"):
            recognizer.transcribe_clips([create_clip(4000)])
    assert len(read_recorded_calls(tmp_path / "site", "AutoModel")) == 2


@pytest.mark.slow
def test_load_timeout_error_names_the_model_and_the_setting(tmp_path, open_recognizer):
    values = install_fake(tmp_path)
    Path(values["python"]).write_text("#!/bin/sh\nsleep 60\n")
    with pytest.raises(UserError, match=r"/model \(.*timed out.*load_timeout under gate"):
        open_recognizer(values | {"load_timeout": 0.2})


def test_weight_source_is_a_repository_or_a_complete_directory(tmp_path, monkeypatch):
    source = get_weight_source(ParaformerConfig().model)
    assert (source.location, source.local) == ("funasr/paraformer-zh", False)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="one model on Hugging Face and another on ModelScope"):
        get_weight_source("paraformer-zh")
    with pytest.raises(ValueError, match="modelscope download iic/speech_seaco"):
        get_weight_source(paraformer.SEACO_MODEL)
    directory = tmp_path / "paraformer-zh"
    create_empty_files(directory, "config.yaml", "tokens.json", "am.mvn", "model.pt")
    assert get_weight_source("paraformer-zh").location == str(directory)
    (directory / "am.mvn").unlink()
    with pytest.raises(ValueError, match=r"has no am\.mvn"):
        get_weight_source("paraformer-zh")


@pytest.mark.slow
def test_missing_funasr_is_reported_with_the_pinned_file(tmp_path):
    complete_environment = get_environment(ParaformerConfig.from_dict(install_fake(tmp_path)))
    assert not list(complete_environment.find_missing_requirements())
    environment = get_environment(ParaformerConfig())
    [problem] = environment.find_missing_requirements()
    assert "lacks funasr" in problem
    assert str(environment.pinned_file) in problem
    pins = yaml.safe_load(environment.pinned_file.read_text())["dependencies"][-1]["pip"]
    assert set(paraformer.LIBRARIES) <= {pin.split("==")[0] for pin in pins}
