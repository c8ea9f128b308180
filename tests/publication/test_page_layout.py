"""report.html of a study that is hard to lay out, on a laptop, on a phone and on paper."""

import pytest

from tests.support.browser import open_browser_page
from tests.support.large_study import build_large_report_data
from ttsgauge.intensity.report.table import build_table_document
from ttsgauge.publication.attachments import Attachments
from ttsgauge.publication.html_report import IntensityPart, ReportPage, render_page, render_sections

A4_TEXT_WIDTH = 703  # CSS pixels between the margins. Letter is wider.
# The elements that match a selector, and whose content is wider than they are.
OVERFLOW_SCRIPT = """selector => [...document.querySelectorAll(selector)]
    .filter(element => element.scrollWidth > element.clientWidth)
    .map(element => element.innerText.slice(0, 80))"""


@pytest.mark.slow
def test_tables_fit_a_laptop_a_phone_and_paper(tmp_path):
    report_data = build_large_report_data(system_count=3, emotion_count=7)
    document = build_table_document(report_data)
    sections = render_sections(document, tmp_path / "eit_table.md", Attachments(tmp_path / "files"))
    intensity = IntensityPart(report_data, sections, [], {}, [])
    html = render_page(
        ReportPage(public_config={"study": "s"}, attachment_directory_name="", intensity=intensity)
    )
    with open_browser_page(viewport={"width": 1366, "height": 768}) as page:
        page.set_content(html)
        assert page.locator(".grid td:has(.badge)").count() == 3 * 8
        assert page.evaluate(OVERFLOW_SCRIPT, "html, .grid, .main, .grid td, .main td") == []

        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate(OVERFLOW_SCRIPT, "html, .grid, .grid td") == []
        page.get_by_text("Verdict by emotion").click()
        table = page.locator("details[open] .wide")
        assert table.evaluate("table => (table.scrollLeft = 1000, table.scrollLeft)") > 0
        label = table.locator("td").first
        assert label.bounding_box()["x"] == table.bounding_box()["x"]
        assert label.evaluate("cell => getComputedStyle(cell, '::after').content") == '"angry"'

        page.emulate_media(media="print")
        page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1000})
        assert page.evaluate("[...document.querySelectorAll('td')].every(c => c.checkVisibility())")
        assert page.evaluate(OVERFLOW_SCRIPT, "html, .wide, td") == []
