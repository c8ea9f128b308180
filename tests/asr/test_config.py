import pytest

from ttsgauge.asr.config import GateConfig


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({}, {"en": "small", "zh": "large-v3-turbo"}),
        ({"model": "tiny"}, {"en": "tiny", "zh": "tiny"}),
        ({"model": "Paraformer-zh"}, {"en": "small", "zh": "Paraformer-zh"}),
        ({"model": {"zh": "models\\whisper"}}, {"en": "small", "zh": "models/whisper"}),
    ],
)
def test_expands_model_to_every_language(values, expected):
    gate = GateConfig.from_dict(values)
    assert {language: gate.get_model(language) for language in expected} == expected
    assert gate.to_dict()["model"] == expected
    assert GateConfig.from_dict(gate.to_dict()) == gate
