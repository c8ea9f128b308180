"""Checks of the geometry of a drawn figure."""

from itertools import combinations

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg


def list_texts(figure):
    """Return every non-empty Text that `figure` draws."""
    texts = [*figure.texts, *(text for legend in figure.legends for text in legend.texts)]
    for axes in figure.axes:
        texts += [axes.title, axes.xaxis.label, axes.yaxis.label, *axes.texts]
        texts += [*axes.get_xticklabels(), *axes.get_yticklabels()]
    return [text for text in texts if text.get_visible() and text.get_text()]


def list_strings(figure):
    """Return the strings of `list_texts`, each on one line."""
    return [text.get_text().replace("\n", " ") for text in list_texts(figure)]


def list_marked_lines(axes):
    return [line for line in axes.lines if line.get_marker() not in ("None", "")]


def assert_printable(figure):
    """Assert that `figure` fits an IEEE column, without an empty panel or an illegible text."""
    width, height = figure.get_size_inches()
    assert width == 3.5
    assert height <= 8
    renderer = FigureCanvasAgg(figure).get_renderer()
    for legend in figure.legends:
        legend.draw(renderer)  # This positions its labels.
    boxes = []
    for text in list_texts(figure):
        assert text.get_fontsize() >= 7, text
        boxes.append((text.get_text(), text.get_window_extent(renderer)))
    for axes in figure.axes:
        panel_box = axes.get_window_extent(renderer)
        boxes.append((f"panel {axes.get_title()!r}", panel_box))
        assert min(panel_box.size) / figure.dpi >= 0.4
        markers = [
            point
            for line in list_marked_lines(axes)
            for point in line.get_transform().transform(line.get_xydata())
            if np.isfinite(point).all()
        ]
        assert markers, f"panel {axes.get_title()!r} is empty"
        assert all(panel_box.padded(1).contains(*point) for point in markers)
    for name, box in boxes:
        assert all(figure.bbox.contains(*corner) for corner in box.corners()), f"{name} is clipped"
    for (name, box), (other_name, other_box) in combinations(boxes, 2):
        assert not box.overlaps(other_box), f"{name} overlaps {other_name}"
