"""The kinds of chart, other than maps of cells. They know nothing of what their numbers mean."""

from denota.report.charts.basic import ROW, Bars, DotPlot, Heatmap, Lines, Points, Scatter
from denota.report.charts.folds import Folds, Volcanoes
from denota.report.charts.samples import Stacks, Strips

__all__ = ["ROW", "Bars", "DotPlot", "Folds", "Heatmap", "Lines", "Points", "Scatter", "Stacks", "Strips", "Volcanoes"]
