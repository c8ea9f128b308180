"""The references, as BibTeX and as text."""

import pytest

from tests.support.paper import write_paper_files
from tests.support.reports import build_clip_rows, build_report_data, build_scale
from ttsgauge.engines.registry import ENGINE_CLASS_PATHS
from ttsgauge.intensity.config import load_intensity_config
from ttsgauge.intensity.references import load_references
from ttsgauge.intensity.report.config_description import describe_study
from ttsgauge.intensity.report.paper import citations
from ttsgauge.intensity.unmeasured import load_published_systems


def test_every_reference_can_be_cited_and_every_key_exists():
    keys = {
        *citations.KEYS_BY_ENGINE.values(),
        *citations.KEYS_BY_TITLE.values(),
        *(system["reference"] for system in load_published_systems().values()),
        *(citations.PROTOCOL, citations.OPENSMILE, citations.RELATIVE_ATTRIBUTES),
    }
    assert keys == set(load_references())


def test_every_published_model_has_a_reference():
    engines = {name for name, path in ENGINE_CLASS_PATHS.items() if ".engines.models." in path}
    assert engines <= set(citations.KEYS_BY_ENGINE) <= set(ENGINE_CLASS_PATHS)


def test_bibtex_protects_capitals_accents_and_organizations():
    bibtex = citations.render_bibliography(["eit_eyben2010opensmile", "eit_youdao2023emotivoice"])
    assert r"author = {Eyben, Florian and W{\"o}llmer, Martin and" in bibtex
    assert "title = {{openSMILE}: The {Munich} Versatile and Fast Open-Source Audio" in bibtex
    assert "pages = {1459--1462}" in bibtex
    assert "author = {{NetEase Youdao}}" in bibtex


def test_text_abbreviates_given_names():
    reference = load_references()["eit_cho2024emosphere"]
    assert reference.format_authors() == "Cho et al."
    assert reference.format_entry().startswith("D.-H. Cho, H.-S. Oh, ")


def test_measured_system_keeps_the_citation_of_the_row_that_it_replaces():
    systems = {
        "baseline": {"manifest": "a.csv", "listed_as": "EmoDiff"},
        "PromptTTS": {"manifest": "b.csv", "highlight": True},
    }
    config = load_intensity_config({"study": "s", "systems": systems, "cannot_run": ["EmoDiff"]})
    baseline, namesake = describe_study(config, ["en"]).systems.values()
    assert citations.get_system_key(baseline) == "eit_guo2023emodiff"
    assert (citations.get_system_key(namesake), namesake.is_highlighted) == ("", True)


@pytest.mark.slow
@pytest.mark.parametrize("is_fine_tuned", [False, True])
def test_only_the_published_arousal_model_is_attributed_to_its_authors(tmp_path, is_fine_tuned):
    config = load_intensity_config(
        {
            "study": "s",
            "systems": {"s": {"manifest": "a.csv"}},
            "judges": ["arousal"],
            "arousal": {"fine_tuned": is_fine_tuned},
        }
    )
    report_data = build_report_data(
        build_clip_rows("s", arousal=0.5),
        [build_scale("arousal")],
        fine_tuned_judges=describe_study(config, ["en"]).fine_tuned_judges,
    )
    write_paper_files(report_data, tmp_path)
    text = "".join(path.read_text() for path in tmp_path.rglob("*.*"))
    assert ["audEERING" in text, "Wagner" in text] == [not is_fine_tuned] * 2
