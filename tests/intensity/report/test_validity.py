from dataclasses import replace

from ttsgauge import bundled
from ttsgauge.intensity.report.validity import build_validity_document
from ttsgauge.judges.scales.scale import Scale
from ttsgauge.judges.scales.validity import ChannelResponse, Validity
from ttsgauge.rendering.markdown import render_markdown


def render_page(scales, emotions):
    return render_markdown(build_validity_document(scales, emotions))


def test_lists_outcomes_and_license_of_shipped_scales():
    scales = [Scale.read_file(bundled.SCALES / f"{judge}_en.json") for judge in ("ra", "graded")]
    page = render_page(scales, ["sad", "surprise"])
    for row in ("RA | sad | **failed**", "RA | surprise | not scored", "Graded | sad | passed"):
        assert f"| {row} |" in page
    assert "| Graded | surprise | unvalidated |" in page
    assert "Open Database License" in page


def test_escapes_corpus_name():
    scale = Scale.read_file(bundled.SCALES / "loudness_en.json")
    sad_scale = replace(scale.emotions["sad"], validity=Validity("a|<b>", 0.9, 0.8, 0.95, 30))
    page = render_page([replace(scale, emotions={"sad": sad_scale})], ["sad"])
    assert "| 0.90 [0.80, 0.95] | – | – | 30 | a\\|&lt;b&gt; |" in page


def test_includes_validation_notes():
    scale = Scale.read_file(bundled.SCALES / "ra_en.json")
    scale = replace(scale, validation_notes=["Left out 6 clips"])
    assert "Left out 6 clips" in render_page([scale], ["angry"])


def test_reports_channel_responses_in_the_best_known_unit():
    scale = Scale.read_file(bundled.SCALES / "ra_en.json")
    step = scale.get_calibration("angry").step
    distance = scale.get_calibration("sad").distance
    responses = {
        "angry": {"Hum": ChannelResponse(-0.25 * step, 0.5 * step)},
        "sad": {"Hum": ChannelResponse(2 * distance, 3 * distance)},
    }
    page = render_page([replace(scale, channel_responses=responses)], ["angry", "sad"])
    assert "| Unit | step | anchor distance |" in page
    assert "| Minimum effect | 0.29 | 2.30 |" in page
    assert "| Hum | -0.25 (0.50) | +2.00 (3.00) |" in page
