"""Text beside points, placed so that none covers another."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Annotation

FONT_POINTS = 6.5
LETTER_WIDTH, LINE_HEIGHT = 0.72 * FONT_POINTS, 1.5 * FONT_POINTS
_STEPS = np.array(sorted(product(range(-24, 25), range(-24, 25)), key=lambda step: np.hypot(step[0], step[1] - 0.9)))


def free_places(texts: Sequence[str], anchors: np.ndarray, side: Sequence[float]) -> np.ndarray:
    """The centre of each text, at the free place nearest above its anchor. All is in points, within a box `side`."""
    halves = np.array([((len(text) * LETTER_WIDTH + 3) / 2, LINE_HEIGHT / 2) for text in texts]).reshape(-1, 2)
    centres = np.empty((len(texts), 2))
    for number, (anchor, half) in enumerate(zip(anchors, halves, strict=True)):
        tried = (anchor + 0.7 * LINE_HEIGHT * _STEPS).clip(half, np.asarray(side) - half)
        covers = (np.abs(tried[:, None] - centres[:number]) < half + halves[:number]).all(axis=2).any(axis=1)
        hides = (np.abs(tried[:, None] - anchors) < half + 1).all(axis=2).any(axis=1)
        centres[number] = tried[np.argmin(2 * covers + hides)]
    return centres


def draw_marks(
    axes: Axes, texts: Sequence[str], anchors: np.ndarray, side: Sequence[float], **look: Any
) -> list[Annotation]:
    """Mark `anchors`, given as fractions of axes that measure `side` points. A mark that had to move gets a line."""
    backing = {"boxstyle": "round,pad=0.12", "facecolor": "white", "alpha": 0.8, "linewidth": 0}
    line = {"arrowstyle": "-", "linewidth": 0.4, "color": "#555555", "shrinkA": 0, "shrinkB": 0}
    look |= {"ha": "center", "va": "center", "fontsize": FONT_POINTS, "bbox": backing, "in_layout": False}
    marks = []
    for text, anchor, centre in zip(texts, anchors, free_places(texts, anchors * side, side), strict=True):
        is_far = np.hypot(*(centre - anchor * side)) > 1.3 * LINE_HEIGHT
        marks.append(
            axes.annotate(text, anchor, centre / side, "axes fraction", arrowprops=line if is_far else None, **look)
        )
    return marks
