from ttsgauge.intensity.config import load_intensity_config
from ttsgauge.intensity.report.config_description import describe_study
from ttsgauge.intensity.report.description import SystemDescription


def test_describes_systems_gate_and_sentence_source():
    config = load_intensity_config(
        {
            "study": "test",
            "seed": 7,
            "corpus": {"type": "esd", "path": "esd"},
            "gate": {"model": "tiny", "max_cer": 0.2},
            "systems": {
                "synthesized": {"engine": "mock", "share_seeds": True, "group": "A"},
                "recorded": {"manifest": "clips.csv", "control": "acted"},
                "disabled": {"engine": "mock", "enabled": False},
            },
        }
    )
    study = describe_study(config, ["en"])
    assert list(study.systems) == ["synthesized", "recorded"]
    synthesized_system = study.systems["synthesized"]
    assert (
        synthesized_system.engine,
        synthesized_system.group,
        synthesized_system.share_seeds,
    ) == ("mock", "A", True)
    assert study.systems["recorded"] == SystemDescription(control="acted")
    assert [system["system"] for system in study.unmeasured] == ["disabled"]
    assert (study.recognizers, study.max_cer, study.seed) == ({"en": "Whisper tiny"}, 0.2, 7)
    assert (study.has_custom_sentences, study.corpus_title) == (False, "ESD")
