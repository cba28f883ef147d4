"""The colour of each cell of a map."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from string import ascii_lowercase

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex

from denota.report.style import GREY, MOST_GROUPS, colours_of, largest, shown

SHADES = 32
FAINT = "#DDDDDD"
"""Of a cell that has no value."""
MOST_NAMED, LONGEST_MARK = 20, 18
"""With more groups or longer names, a map has room only for their numbers."""
RARE = 0.02
"""Groups with a smaller share of the cells lie on top. Others lie in random order, so that mixing can be judged."""


@dataclass(frozen=True)
class Panel:
    title: str
    colour: str
    """The column to colour by."""
    x: str = "layout_1"
    y: str = "layout_2"
    palette: Mapping[str, str] = field(default_factory=dict)
    """For names that must keep their colour from one figure to the next. Any other name is then grey."""
    probability: bool = False
    """Whether the column is a confidence: it then runs from 0 to 1, and doubt is the bright end."""
    marked: bool = True
    """False for groups that have no place of their own, such as samples."""
    lettered: bool = False
    """Whether long names are marked by letters, where numbers would be taken for those of clusters."""
    subgroups: str | None = None
    """A column whose groups are marked too, without colours of their own."""
    limits: tuple[float, float] | None = None
    """The ends of a measurement's scale, for panels that are to be compared."""


@dataclass(frozen=True)
class Key:
    """How a group is told from the others: by its colour, and by a mark on it for those who see no colour."""

    name: str
    colour: str
    mark: str = ""

    @property
    def prefix(self) -> str:
        """What a legend puts before the name."""
        return f"{self.mark}  " if self.mark not in ("", self.name) else ""


@dataclass(frozen=True, eq=False)
class Colouring:
    panel: Panel
    codes: np.ndarray
    """Each cell's position in `colours`."""
    colours: list[str]
    """The last is for cells that have no key or no value."""
    layers: list[int]
    """For each colour. Cells of a higher layer are drawn later."""
    keys: list[Key] = field(default_factory=list)
    limits: tuple[float, float] | None = None
    """The ends of a measurement's scale."""


def is_measurement(values: pd.Series) -> bool:
    """Whether a column gets a colour scale. A few whole numbers are rather the names of groups."""
    return values.nunique() > {"f": 0, "i": MOST_GROUPS, "u": MOST_GROUPS}.get(values.dtype.kind, len(values))


def colour(values: pd.Series, panel: Panel) -> Colouring:
    return _by_scale(values, panel) if is_measurement(values) else _by_group(values, panel)


def shades(name: str, count: int = SHADES) -> list[str]:
    return [to_hex(shade) for shade in colormaps[name](np.linspace(0, 1, count))]


def _by_scale(values: pd.Series, panel: Panel) -> Colouring:
    numbers = values.to_numpy(float, na_value=np.nan)
    known = np.isfinite(numbers)
    low, high = (0, 1) if panel.probability else panel.limits or (numbers[known].min(), numbers[known].max())
    codes = np.where(known, (SHADES * (numbers - low) / (high - low or 1)).clip(0, SHADES - 1), SHADES).astype(int)
    colours = [*shades("viridis_r" if panel.probability else "viridis"), FAINT]
    return Colouring(panel, codes, colours, [1] * SHADES + [0], limits=(float(low), float(high)))


def _by_group(values: pd.Series, panel: Panel) -> Colouring:
    texts = values.astype(object).map(str, na_action="ignore")
    sizes = texts.value_counts()
    present = largest(sizes)
    palette = dict(panel.palette or colours_of(present))
    palette |= {name: GREY for name in present if name not in palette}
    is_brief = max(map(len, present), default=0) <= (LONGEST_MARK if len(present) <= MOST_NAMED else 3)

    def mark(name: str, number: int) -> str:
        if not panel.marked:
            return ""
        if is_brief:
            return shown(name)
        return _letters(number) if panel.lettered else str(number)

    # A name's number is its place in the palette, so that figures agree.
    numbered = enumerate(palette.items(), 1)
    keys = [Key(name, shade, mark(name, number)) for number, (name, shade) in numbered if name in present]
    codes = pd.Index([key.name for key in keys]).get_indexer(texts) % (len(keys) + 1)
    layers = [1 if key.colour == GREY else 2 + int(sizes[key.name] < RARE * len(texts)) for key in keys]
    return Colouring(panel, codes, [*(key.colour for key in keys), FAINT], [*layers, 0], keys)


def _letters(number: int) -> str:
    """a for 1, z for 26, aa for 27."""
    rounds, last = divmod(number - 1, len(ascii_lowercase))
    return (_letters(rounds) if rounds else "") + ascii_lowercase[last]
