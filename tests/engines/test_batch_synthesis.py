"""Failure reasons, restarts and retries within a batch of clips."""

from collections import Counter
from pathlib import Path

import pytest

from tests.fakes.models import build_system_settings
from tests.support.engines import SYSTEM_DIRECTORY, load_engine, synthesize_rows, write_python_model
from tests.support.helpers import synthesize_audio
from ttsgauge.core.errors import EngineUnavailableError
from ttsgauge.engines.base import Request
from ttsgauge.engines.services.base import ServiceEngine

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_failed_clip_does_not_affect_others_and_only_crash_reloads():
    source = """
        import os, time
        open("loads", "a").write("x")
        def speak(text):
            if text == "raise": raise ValueError("no\\nway")
            if text == "die": os._exit(9)
            if text == "hang": time.sleep(100)
            if text == "nan": return [float("nan")] * 8000, 8000
            if text == "huge": return [9000.0, -9000.0] * 4000, 8000
            if text == "no file": return "nowhere.wav"
            if text == "endless": return iter(lambda: ([0.1] * 80000, 4000), None)
            return [0.5, -0.5] * (4000 if text == "fine" else 4), 8000
    """
    settings = write_python_model(source, timeout=3)
    reasons = {
        "raise": "ValueError: no way",
        "nan": "the clip has non-finite samples (NaN or infinity)",
        "brief": "the clip is too short: 0.001 s, under 0.2 s",
        "huge": "the samples reach 9000, but full scale is 1: scale them down",
        "no file": "the file is missing",
        "fine": "",
    }
    assert {row["text"]: row["reason"] for row in synthesize_rows(settings, reasons)} == reasons
    assert Path("loads").read_text() == "x"
    assert len(list((SYSTEM_DIRECTORY / "audio").iterdir())) == 1
    assert "too long" in synthesize_rows(settings, ["endless"])[0]["reason"]

    with load_engine(settings) as engine:
        for text, message in (("die", "exited with status 9"), ("hang", "timed out after 3 s")):
            with pytest.raises(EngineUnavailableError, match=message):
                synthesize_audio(engine, Request(text))
            assert len(synthesize_audio(engine, Request("fine"))[0]) == 8000


def test_silent_clip_is_not_cached():
    settings = write_python_model(
        "import os\ndef speak(text): return [0, 0.5 * os.path.exists('on')] * 4000, 8000"
    )
    assert synthesize_rows(settings)[0]["reason"] == "the clip is silent"
    Path("on").touch()
    assert synthesize_rows(settings)[0]["status"] == "ok"


def test_aborts_after_consecutive_crashes_and_reports_stderr_tail():
    source = "import os, sys\ndef speak(text): print('no kernel', file=sys.stderr); os._exit(1)"
    rows = synthesize_rows(write_python_model(source), map(str, range(9)))
    assert Counter(row["reason"] for row in rows) == {
        "the model's process exited with status 1: no kernel": 5,
        "not tried: the model hung or died 5 times in a row": 4,
    }


@pytest.mark.parametrize(
    ("error", "expected_reason"),
    [
        (
            "rate limit: slow",
            "the rate limit was exceeded 5 times in a row. Set requests_per_minute",
        ),
        ("timed out", "the service was unavailable 5 times in a row"),
    ],
)
def test_abort_names_the_failure_of_a_service(monkeypatch, error, expected_reason):
    def raise_error(engine):
        raise EngineUnavailableError(error)

    monkeypatch.setattr(ServiceEngine, "ensure_connection", raise_error)
    settings = build_system_settings({"engine": "openai", "url": "http://127.0.0.1:1/"})
    reasons = {row["reason"] for row in synthesize_rows(settings, map(str, range(9)))}
    assert reasons == {error, f"not tried: {expected_reason}"}


CRASHES_ON_EVERY_THIRD_CLIP = """
    import itertools, os
    open("loads", "a").write("x")
    calls = itertools.count(1)
    def speak(text):
        if next(calls) == 3: {crash_statement}
        return [0.5, -0.5] * 4000, 8000
"""


@pytest.mark.parametrize(
    "crash_statement",
    ["os.kill(os.getpid(), 9)", "raise RuntimeError('CUDA out of memory.')", "b'x' * 2**60"],
)
def test_restarts_model_and_retries_clip_after_out_of_memory(crash_statement):
    rows = synthesize_rows(
        write_python_model(CRASHES_ON_EVERY_THIRD_CLIP.format(crash_statement=crash_statement)),
        "abcd",
    )
    assert [row["status"] for row in rows] == ["ok"] * 4
    assert Path("loads").read_text() == "xx"


def test_max_restarts_aborts_batch_and_keeps_finished_clips():
    source = CRASHES_ON_EVERY_THIRD_CLIP.format(crash_statement="os.kill(os.getpid(), 9)")
    rows = synthesize_rows(write_python_model(source, max_restarts=1), "abcdefghij")
    assert Path("loads").read_text() == "xx"
    assert Counter(row["reason"] for row in rows) == {
        "": 4,
        "the model's process was killed by signal 9, as happens when memory runs out": 2,
        "not tried: the model hung or died more than max_restarts (1) times": 4,
    }
    assert len(list((SYSTEM_DIRECTORY / "audio").iterdir())) == 4


def test_load_error_is_reason_of_every_clip():
    rows = synthesize_rows(write_python_model("import no_such_model"), ["one", "two"])
    assert [row["reason"] for row in rows] == [
        "not tried: the model did not load: ModuleNotFoundError: No module named 'no_such_model'"
    ] * 2
