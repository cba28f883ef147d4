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


class Dots(PathCollection):
    """A scatter plot that is drawn in runs of one colour, which is much quicker in PDF and SVG."""

    def draw(self, renderer: RendererBase) -> None:
        places, fills = np.asarray(self.get_offsets()), to_rgba_array(self.get_facecolor())
        fills = np.broadcast_to(fills, (len(places), 4))
        starts = np.flatnonzero(np.r_[True, np.diff(fills, axis=0).any(axis=1)])
        size = Affine2D().scale(np.sqrt(self.get_sizes()[0]) * renderer.points_to_pixels(1))
        context = renderer.new_gc()
        context.set_linewidth(0)
        if self.get_clip_on():
            context.set_clip_rectangle(self.get_clip_box())
        renderer.open_group("dots", self.get_gid())
        for start, run in zip(starts, np.split(places, starts[1:]), strict=True):
            fill = tuple(fills[start])
            renderer.draw_markers(context, self.get_paths()[0], size, Path(run), self.get_offset_transform(), fill)
        renderer.close_group("dots")
        context.restore()


def drawing_order(colouring: Colouring) -> np.ndarray:
    """Of cells that are in random order."""
    passes = np.arange(len(colouring.codes)) % PASSES
    turns = np.where(passes % 2, colouring.codes, -colouring.codes)
    return np.lexsort([turns, passes, np.array(colouring.layers)[colouring.codes]])


def draw_dots(axes: Axes, places: np.ndarray, colouring: Colouring) -> None:
    order, diameter = drawing_order(colouring), np.clip(110 / len(places) ** 0.5, 1.8, 3)
    dots = Dots([Path.circle(radius=0.5)], [diameter**2], offsets=places[order], offset_transform=axes.transData)
    dots.set(facecolor=to_rgba_array(colouring.colours)[colouring.codes[order]], gid="dots")
    axes.add_collection(dots, autolim=False)
