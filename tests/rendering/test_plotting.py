"""The export of figures, and Chinese text with and without a Chinese font."""

from dataclasses import replace
from pathlib import Path

import matplotlib
import pytest
from matplotlib import font_manager
from matplotlib.figure import Figure

from ttsgauge.rendering import fonts, plotting
from ttsgauge.rendering.plotting import MISSING_FONT_NOTICE, build_styled_figure, write_figure

pytestmark = pytest.mark.slow

CHINESE_NAME = "我们的模型"


@pytest.fixture
def empty_font_cache(monkeypatch):
    """Reduce matplotlib's font cache to the fonts that matplotlib ships."""
    bundled_fonts = [
        entry
        for entry in font_manager.fontManager.ttflist
        if Path(entry.fname).is_relative_to(matplotlib.get_data_path())
    ]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", bundled_fonts)
    fonts._register_uncached_fonts.cache_clear()
    plotting._warn_of_missing_font.cache_clear()
    yield bundled_fonts
    fonts._register_uncached_fonts.cache_clear()


def build_titled_figure(title):
    def compose_figure():
        figure = Figure(figsize=(2, 1))
        figure.subplots().set_title(title)
        return figure

    return build_styled_figure(compose_figure, [title])


def has_chinese_system_font():
    paths = font_manager.findSystemFonts()
    return any(
        keyword in Path(path).name for path in paths for keyword in ("wqy", "CJK", "PingFang")
    )


@pytest.mark.filterwarnings("error:Glyph")
def test_uses_chinese_font_installed_after_cache_was_built(tmp_path, empty_font_cache, capsys):
    if not has_chinese_system_font():
        pytest.skip("needs a Chinese font, such as fonts-wqy-microhei")
    figure = build_titled_figure(CHINESE_NAME)
    write_figure(figure, tmp_path / "a.png", tmp_path / "a.pdf")
    assert not figure.texts
    assert not capsys.readouterr().err
    # The Chinese text is drawn as outlines, so the PDF embeds only the Latin font.
    pdf_lines = (tmp_path / "a.pdf").read_bytes().splitlines()
    base_fonts = [line for line in pdf_lines if b"/BaseFont" in line]
    assert base_fonts
    assert all(b"DejaVuSans" in line for line in base_fonts)


@pytest.mark.filterwarnings("ignore:Glyph")
def test_missing_font_is_reported_once_and_marked_on_each_figure(
    tmp_path, empty_font_cache, monkeypatch, capsys
):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    uninstalled_path = str(tmp_path / "uninstalled.otf")
    empty_font_cache.append(
        replace(empty_font_cache[0], name="Noto Sans CJK SC", fname=uninstalled_path)
    )
    for _ in range(2):
        figure = build_titled_figure(CHINESE_NAME)
        assert [text.get_text() for text in figure.texts] == [MISSING_FONT_NOTICE]
    write_figure(figure, tmp_path / "a.png", tmp_path / "a.pdf")
    assert (tmp_path / "a.png").stat().st_size
    assert capsys.readouterr().err.count("apt-get install fonts-noto-cjk") == 1
    assert not build_titled_figure("Latin name").texts


def test_font_with_partial_coverage_is_used_and_missing_characters_are_listed(
    empty_font_cache, monkeypatch
):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    family, missing_characters = fonts.find_font({"a", "我"})
    assert family
    assert missing_characters == {"我"}


def test_export_ignores_the_users_matplotlibrc(tmp_path):
    figure = build_titled_figure("Latin name")
    write_figure(figure, tmp_path / "default.png", tmp_path / "default.pdf")
    user_settings = {"savefig.bbox": "tight", "savefig.dpi": 30, "savefig.facecolor": "black"}
    with matplotlib.rc_context(user_settings):
        write_figure(figure, tmp_path / "custom.png", tmp_path / "custom.pdf")
    for suffix in ("png", "pdf"):
        expected = (tmp_path / f"default.{suffix}").read_bytes()
        assert (tmp_path / f"custom.{suffix}").read_bytes() == expected
