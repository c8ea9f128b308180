"""When a loop logs its progress."""

from ttsgauge.core import progress


def test_fast_loop_logs_nothing(capsys):
    assert list(progress.track_progress(range(6), "import")) == list(range(6))
    assert not capsys.readouterr().err


def test_slow_loop_logs_each_interval_and_completion(monkeypatch, capsys):
    now = 0
    monkeypatch.setattr(progress.time, "monotonic", lambda: now)
    for _ in progress.track_progress(range(6), "import"):
        now += 3
    assert capsys.readouterr().err.splitlines() == [
        "import: 4/6 clips, 0:00:06 left",
        "import: 6/6 clips, 0:00:00 left",
    ]


def test_batch_loop_logs_completion_by_default(capsys):
    assert list(progress.iter_batches([1, 2, 3], 2, "score")) == [[1, 2], [3]]
    assert capsys.readouterr().err == "score: 3/3 clips, 0:00:00 left\n"
