"""`MarkerLists`: each type's genes, however they were written."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from denota.cells.genes.spelling import date_genes
from denota.cells.groups import as_text

_SEPARATORS = re.compile(r"[\s,;|/\[\]'\"]+")
_SIGNED = re.compile(r"(?P<before>[-+\u2212!]?)(?P<gene>.*?)(?P<after>[-+\u2212]?)")
_BLANK = {"", "na", "nan", "none", "null", "#n", "a"}


@dataclass(eq=False)
class MarkerLists:
    signs: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each type, its genes: 1 for a marker, and -1 for a gene that it should lack."""
    parents: dict[str, str] = field(default_factory=dict)
    decisions: list[str] = field(default_factory=list)
    _names: dict[str, str] = field(default_factory=dict)
    """The first spelling of each type, as `_spellings` has of each gene. Letter case makes no second one."""
    _spellings: dict[str, str] = field(default_factory=dict)

    def add(self, name: object, genes: object, sign: int = 1) -> None:
        """Add one gene, a text of several, or a collection. `CD4-` and `-CD4` are negative."""
        name = as_text(name).strip()
        listed = self.signs.setdefault(self._names.setdefault(name.casefold(), name), {})
        for word in words(genes):
            parts = _SIGNED.fullmatch(word)
            assert parts is not None
            if gene := parts["gene"]:
                negative = sign < 0 or bool((parts["before"] + parts["after"]).strip("+"))
                # Databases list the human CD3E beside the mouse's Cd3e.
                listed.setdefault(self._spellings.setdefault(gene.upper(), gene), -1 if negative else 1)


def words(genes: object) -> list[str]:
    """The names in a field or a collection of fields."""
    if isinstance(genes, set | frozenset):
        genes = sorted(genes, key=str)
    if isinstance(genes, Iterable) and not isinstance(genes, str):
        return [word for item in genes for word in words(item)]
    text = "" if genes is None else as_text(genes).strip()
    if len(dated := date_genes(text)) == 1:
        return list(dated)
    return [word for word in _SEPARATORS.split(text) if word.lower() not in _BLANK]
