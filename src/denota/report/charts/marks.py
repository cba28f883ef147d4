"""Text beside points, placed so that none covers another."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

FONT_POINTS = 6.5
LETTER_WIDTH, LINE_HEIGHT = 0.72 * FONT_POINTS, 1.5 * FONT_POINTS
NEAR_STEPS = 120
"""The nearest places, among which nearly every mark finds room."""
ALONG_A_LEADER = np.array([0.3, 0.5, 0.7])
"""Where the line from an anchor to its mark is checked for running under another mark."""
_STEPS = np.array(sorted(product(range(-24, 25), range(-24, 25)), key=lambda step: np.hypot(step[0], step[1] - 0.9)))


def free_places(texts: Sequence[str], anchors: np.ndarray, side: Sequence[float]) -> np.ndarray:
    """The centre of each text, at the free place nearest above its anchor. All is in points, within a box `side`."""
    halves = np.array([((len(text) * LETTER_WIDTH + 3) / 2, LINE_HEIGHT / 2) for text in texts]).reshape(-1, 2)
    centres = np.empty((len(texts), 2))
    for number, (anchor, half) in enumerate(zip(anchors, halves, strict=True)):
        for steps in (_STEPS[:NEAR_STEPS], _STEPS):
            tried = (anchor + 0.7 * LINE_HEIGHT * steps).clip(half, np.asarray(side) - half)
            covers = (np.abs(tried[:, None] - centres[:number]) < half + halves[:number]).all(axis=2).any(axis=1)
            if not covers.all():
                break
        hides = (np.abs(tried[:, None] - anchors) < half + 1).all(axis=2).any(axis=1)
        leaders = anchor + ALONG_A_LEADER[:, None, None] * (tried - anchor)
        crosses = (np.abs(leaders[:, :, None] - centres[:number]) < halves[:number]).all(axis=3).any(axis=(0, 2))
        centres[number] = tried[np.argmin(4 * covers + 2 * hides + crosses)]
    return centres


def draw_marks(
    axes: Axes, texts: Sequence[str], anchors: np.ndarray, side: Sequence[float], **look: Any
) -> list[list[Artist]]:
    """Mark `anchors`, given as fractions of axes that measure `side` points. A mark that had to move gets a line."""
    backing = {"boxstyle": "round,pad=0.12", "facecolor": "white", "alpha": 0.8, "linewidth": 0}
    look |= {"ha": "center", "va": "center", "fontsize": FONT_POINTS, "bbox": backing, "transform": axes.transAxes}
    marks = []
    for text, anchor, centre in zip(texts, anchors, free_places(texts, anchors * side, side) / side, strict=True):
        parts: list[Artist] = [axes.text(centre[0], centre[1], text, **look)]
        if np.hypot(*(centre - anchor) * side) > 1.3 * LINE_HEIGHT:
            x, y = np.transpose([anchor, centre])
            parts.append(axes.add_artist(Line2D(x, y, linewidth=0.4, color="#555555", transform=axes.transAxes)))
        marks.append(parts)
    return marks
