"""Telling a species by the names of its genes."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from denota.cells.genes.table import share_of_species
from denota.cells.names import spread

# Each species' own IDs, and the symbols that no other has: mostly of its MHC and of its unnamed genes.
_TELLS = {
    "human": r"ENSG\d|HLA[-.]|LINC\d{5}|RP11[-.]\d",
    "mouse": r"ENSMUSG\d|(?i:H2[-.][A-Z]|Gm\d{3,}$|X?[A-Z\d]\d{6}[A-Z]\d\dRik$)|mt[-.][A-Z]",
    "rat": r"ENSRNOG\d|(?i:RT1[-.]|RGD\d{7})|AABR\d{8}|Mt[-.][a-z]{2}",
    "macaque": r"ENSMMUG\d|(?i:MAMU[-.])",
    "pig": r"ENSSSCG\d|SLA[-.]",
    "zebrafish": r"ENSDARG\d|(?i:si[:.](?:ch|dkey)|zgc[:.]\d)",
    "chicken": r"ENSGALG\d",
    "cow": r"ENSBTAG\d|(?i:BOLA[-.])",
    "dog": r"ENSCAFG\d|DLA[-.]",
    "fly": r"FBgn\d{7}|CG\d{4,5}$|lncRNA[:.]CR\d",
    "worm": r"WBGene\d{8}|(?:unc|lin|ceh|nlp|flp)[-.]\d+$",
    "Arabidopsis": r"AT[1-5CM]G\d{5}",
}
_ANY_TELL = re.compile(
    "^(?:" + "|".join(f"(?P<{name}>{tell})" for name, tell in _TELLS.items()) + r"|(?P<other>ENS[A-Z]{3})G\d{11})", re.M
)
FEWEST_TELLS = 3
"""One or two may be a transgene's name or a typing error."""
_MOUSE_STYLE = re.compile(r"ENSMUSG|[A-Z][a-z]|.*\dRik$")


def evident_species(*lists: Iterable[str]) -> str | None:
    """The species that the first telling one of some lists of names or IDs shows, if any does."""
    return next(filter(None, (_told_species("\n".join(names)) for names in lists)), None)


@lru_cache(maxsize=8)
def _told_species(lines: str) -> str | None:
    counts = Counter(f"{it['other']}G" if it["other"] else it.lastgroup for it in _ANY_TELL.finditer(lines))
    return next((species for species, count in counts.most_common(1) if count >= FEWEST_TELLS), None)


def likely_species(names: Sequence[str] | np.ndarray) -> str:
    """The commonest species whose genes are written in this way: `CD4`, `Cd4` or `cd4`."""
    some = spread(names)
    if is_mouse(some):
        return "mouse"
    in_lower_case = sum(name.islower() for name in some) > len(some) / 2
    return "zebrafish" if in_lower_case and share_of_species(some, "zebrafish") > share_of_species(some) else "human"


def is_mouse(names: list[str]) -> bool:
    """Whether genes are named as the mouse's are: `Cd4`, where the human gene is `CD4`."""
    return sum(_MOUSE_STYLE.match(name) is not None for name in names) > len(names) / 2
