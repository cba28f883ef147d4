"""The look that every figure shares."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import cycle, zip_longest
from typing import Any

import pandas as pd
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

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
LONGEST_NAME = 45
INCHES_A_LETTER = 0.068

RC: Any = {
    "font.size": 8,
    # Some charts set their own margins.
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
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
    """One name, short enough for a figure."""
    return shortened([name])[str(name)]


def shortened(names: Iterable[object]) -> dict[str, str]:
    """Each name on one line. Where some are long, CD4-positive is CD4+.

    One that is still long loses the words that most others have too, and stays distinct from them.
    """
    printable = {str(name): "".join(sign if sign.isprintable() else " " for sign in str(name)) for name in names}
    if any(len(text) > LONGEST_NAME for text in printable.values()):
        printable = {name: text.replace("-positive", "+").replace("-negative", "-") for name, text in printable.items()}
    words = {name: text.split() for name, text in printable.items()}
    uses = Counter(word for own in words.values() for word in set(own))
    short = {name: _without_common_words(own, uses) for name, own in words.items()}
    alike = Counter(short.values())
    return {name: text if alike[text] == 1 else _where_it_differs(name, short) for name, text in short.items()}


def _without_common_words(words: list[str], uses: Counter[str]) -> str:
    """The first word and the last two stay, as they say what kind of thing is named."""
    kept = list(words)
    # Among equals, words such as CD4 go last.
    for at in sorted(range(1, len(words) - 2), key=lambda at: (-uses[words[at]], not words[at].islower())):
        if len(_joined(kept)) > LONGEST_NAME:
            kept[at] = "…"
    text, half = _joined(kept), LONGEST_NAME // 2
    return text if len(text) <= LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}"


def _joined(words: list[str]) -> str:
    return re.sub("…( …)+", "…", " ".join(words))


def _where_it_differs(name: str, short: dict[str, str]) -> str:
    """A name from shortly before its first difference from its look-alikes, or whole if that does not part them."""
    twins = [other for other in short if short[other] == short[name]]
    shared = next(at for at, letters in enumerate(zip_longest(*twins)) if len(set(letters)) > 1)
    start = max(0, shared - LONGEST_NAME // 4)
    pieces = {other: other[start : start + LONGEST_NAME - 12] for other in twins}
    is_parted = start > 10 and len(set(pieces.values())) == len(twins)
    return " ".join((f"{name[:10]}…{pieces[name]}…" if is_parted else name).split())


@lru_cache(maxsize=4096)
def _inches(text: str) -> float:
    # A letter that the font lacks is drawn by the browser, about as wide as this one.
    text, font = re.sub("[^ -\u052f…]", "W", text), FontProperties(size=RC["font.size"])
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / 72


def label_inches(names: Iterable[object]) -> float:
    """The inches that the longest name takes."""
    return max(map(_inches, shortened(names).values()), default=0)
