"""The look that every figure shares."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

import pandas as pd

from denota.cells.groups import natural_order

# Nine colours from Okabe and Ito and from Tol. Each later one is as far as possible from those before it and from GREY,
# under normal vision and under simulated protanopia, deuteranopia and tritanopia.
PALETTE = """
    #0072B2 #E69F00 #009E73 #CC79A7 #56B4E9 #D55E00 #332288 #DDCC77 #882255 #443300 #DD1144 #8888FF #AADDAA #446633
    #33DDEE #AA1188 #88AA44 #FF6688 #884400 #2255CC #BBDD44 #660066 #663333 #EEAA88 #BB55CC #885577 #AA6655 #CCAACC
    #449911 #992222 #7777AA #BB9966 #7799EE #DD1188 #BB88CC #88CC44 #994455 #66BB99 #663366 #447766 #6633AA #0077EE
    #004444 #DD7733 #99DDDD #665599 #770022 #DDAA66 #996622 #0088DD #99CCFF #443388 #004477 #77CC88 #338855 #00AAAA
    #EEBB22 #BB1111 #AACCAA #EECC66
""".split()  # noqa: SIM905
BLUE, ORANGE, GREEN = PALETTE[:3]
GREY = "#BBBBBB"
MOST_GROUPS = len(PALETTE) + 1
"""A figure shows at most this many groups: a type for each colour, and Unknown. Its table has them all."""
LONGEST_NAME = 40
INCHES_A_LETTER = 0.068

RC: Any = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    # A name such as $x_1$ is text.
    "text.parse_math": False,
    "text.usetex": False,
    # Journals ask for TrueType, and a browser draws text in any script.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "denota",
}


def in_order(names: Iterable[object]) -> list[str]:
    """The distinct names, sorted."""
    return sorted({str(name) for name in names}, key=natural_order)


def colours_of(names: Iterable[object]) -> dict[str, str]:
    """A colour for each name, whatever their order."""
    return dict(zip(in_order(names), cycle(PALETTE)))


def largest(sizes: pd.Series) -> list[str]:
    """The names of the groups that a figure has room for."""
    return in_order(sizes.nlargest(MOST_GROUPS).index)


def only_largest(count: int) -> str:
    """What a caption adds where a figure has no room for all of `count` groups."""
    return f" Only the {MOST_GROUPS} largest of {count:,} are named; the table has all." if count > MOST_GROUPS else ""


def shown(name: object) -> str:
    """A name on one line. A long one keeps both ends, where related types tend to differ."""
    text = " ".join("".join(letter if letter.isprintable() else " " for letter in str(name)).split())
    half = LONGEST_NAME // 2
    return text if len(text) <= LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}"


def label_inches(names: Iterable[object]) -> float:
    """The inches that the longest name takes."""
    return INCHES_A_LETTER * max((len(shown(name)) for name in names), default=0)
