"""Finding one system's interpreter among the inputs of a job."""

import pytest

from ttsgauge.engines.factory import load_engine_inputs


@pytest.mark.parametrize(
    ("values", "expected_python"),
    [
        ({"engine": "vallex"}, "/envs/vallex/bin/python"),
        ({"engine": "vallex", "python": "mine/python"}, "mine/python"),
        ({"engine": "python", "function": "model.py:speak"}, None),
    ],
)
def test_uses_built_interpreter_only_for_its_environment_and_unless_configured(
    tmp_path, values, expected_python
):
    python_records = [tmp_path / "chatterbox.txt", tmp_path / "vallex.txt"]
    for record in python_records:
        record.write_text(f"/envs/{record.stem}/bin/python\n")
    settings, weights = load_engine_inputs(values, [], python_records)
    assert (settings.python, weights) == (expected_python, None)
