"""The cells of a map, as an artist."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba_array
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from denota.report.maps.colouring import Colouring

PASSES = 8
"""Each layer is drawn in this many passes over its colours, so that no colour lies on top of all the others."""
STROKE = np.array([[0, 0], [0.01, 0]])
"""Not every program draws a stroke of no length at all."""


class Dots(PathCollection):
    """A scatter plot in which each run of one colour is one path, of round-ended strokes that have almost no length.

    In PDF and SVG, that is written ten times as fast as a marker for each cell.
    """

    def draw(self, renderer: RendererBase) -> None:
        places = self.get_offset_transform().transform(np.asarray(self.get_offsets())).round(2)
        fills = np.broadcast_to(to_rgba_array(self.get_facecolor()), (len(places), 4))
        starts = np.flatnonzero(np.r_[True, np.diff(fills, axis=0).any(axis=1)])
        context = renderer.new_gc()
        context.set_linewidth(np.sqrt(self.get_sizes()[0]))
        context.set_capstyle("round")
        context.set_snap(False)
        if self.get_clip_on():
            context.set_clip_rectangle(self.get_clip_box())
        renderer.open_group("dots", self.get_gid())
        for start, run in zip(starts, np.split(places, starts[1:]), strict=True):
            strokes = Path((run[:, None] + STROKE).reshape(-1, 2), np.tile([Path.MOVETO, Path.LINETO], len(run)))
            strokes.should_simplify = False
            context.set_foreground(tuple(fills[start]))
            renderer.draw_path(context, strokes, Affine2D())
        renderer.close_group("dots")
        context.restore()


def diameter(cells: int) -> float:
    """Of a dot, in points."""
    return float(np.clip(110 / cells**0.5, 1.8, 3))


def drawing_order(colouring: Colouring) -> np.ndarray:
    """Of cells that are in random order."""
    passes = np.arange(len(colouring.codes)) % PASSES
    turns = np.where(passes % 2, colouring.codes, -colouring.codes)
    return np.lexsort([turns, passes, np.array(colouring.layers)[colouring.codes]])


def draw_dots(axes: Axes, places: np.ndarray, colouring: Colouring) -> None:
    order, size = drawing_order(colouring), diameter(len(places)) ** 2
    dots = Dots([Path.circle(radius=0.5)], [size], offsets=places[order], offset_transform=axes.transData)
    dots.set(facecolor=to_rgba_array(colouring.colours)[colouring.codes[order]], gid="dots")
    axes.add_collection(dots, autolim=False)
