"""Finding a model's genes in a data set."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.cells.cells import Cells
from denota.cells.genes.features import ORTHOLOG_COLUMN, name_columns
from denota.cells.genes.species import evident_species, likely_species
from denota.cells.genes.spelling import bare, date_genes, dotted, folded
from denota.cells.genes.table import SPECIES, Known, look_up
from denota.cells.matrix import move_columns
from denota.cells.names import GENE_ID, share, spread
from denota.errors import DenotaError, listing

FEWEST_GENES = 20
SAME_SPECIES_SHARE = 0.95
"""Even two mammals share the names of only about 80% of a model's genes."""
_POSITION = re.compile(r"(?i)(?:col|column|feature|var|v|x)[ _.]?\d+")


@dataclass(frozen=True, eq=False)
class GeneMatch:
    """Where each of a model's genes is in a data set."""

    target: np.ndarray
    """For each gene of the data set, the model gene that it counts towards, or -1."""
    table: pd.DataFrame
    """What became of each model gene: `gene`, `matched` (the data set's names for it) and `how`."""
    decisions: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @cached_property
    def _sources(self) -> np.ndarray:
        return np.bincount(self.target[self.target >= 0], minlength=len(self.table))

    @property
    def found(self) -> np.ndarray:
        """Whether the data set has each model gene."""
        return self._sources > 0

    def project(self, block: csr_matrix) -> csr_matrix:
        """A block over the model's genes: duplicates summed, missing genes zero."""
        if len(self.target) == len(self.table) and (self.target == np.arange(len(self.target))).all():
            return block.copy()
        moved = move_columns(block, self.target, len(self.table))
        if self._sources.max() > 1:
            moved.sum_duplicates()
        return moved


def own_genes(cells: Cells) -> tuple[list[str], GeneMatch]:
    """The distinct names that a model trained on `cells` stores, and the match that sums their duplicates."""
    names = cells.gene_names.unique().tolist()
    matcher = _Matcher(names, cells)
    matcher.pair(matcher.genes, matcher.names, "name")
    match = matcher.result(counted=False)
    if not _are_positions(names):
        return names, match
    warning = (
        f"The genes of {cells.name} have only positions for names ({listing(names, 3)}), so the model will fit only "
        f"data with the very same list. If their names are in a column, pass {cells.options.spell('gene_column')}."
    )
    return names, replace(match, warnings=(warning,))


def gene_list_id(cells: Cells) -> str | None:
    """What identifies the whole list of genes, if they have only positions for names. A model stores it."""
    if not _are_positions(cells.gene_names):
        return None
    names = sorted(cells.gene_names)
    return f"{len(names)} genes, checksum {zlib.crc32(' '.join(names).encode()):08x}"


def match_genes(genes: list[str], cells: Cells, *, gene_list: str | None = None, literal: bool = False) -> GeneMatch:
    """Match a model's genes to those of `cells`. Too few in common is an error.

    `gene_list` is the `gene_list_id` of the model's training data. With `literal`, only the damage done by R and Excel
    is mended, unless the two sides name their genes in different ways altogether.
    """
    if gene_list is not None and gene_list != gene_list_id(cells):
        raise DenotaError(
            f"The model's genes have only positions for names ({listing(genes, 3)}), so it fits only the same "
            f"list ({gene_list}). {cells.name} has {cells.n_genes:,} genes: {listing(cells.gene_names, 3)}."
        )
    matcher = _Matcher(genes, cells)
    matcher.pair(matcher.genes, matcher.names, "name")
    if matcher.missing.any() and not _are_positions(matcher.names):
        matcher.search(literal)
    found, warning = (~matcher.missing).sum(), matcher.species_warning()
    if found < min(FEWEST_GENES, (len(genes) + 1) // 2):
        columns, parameter = listing(cells.var.columns, 10), cells.options.spell("gene_column")
        advice = f" If other names are in a column ({columns}), pass {parameter}." if len(cells.var.columns) else ""
        raise DenotaError(
            f"Only {found:,} of the model's {len(genes):,} genes are in {cells.name}. The model has "
            f"{listing(genes)}; the data has {listing(matcher.names)}.{f' {warning}' if warning else advice}"
        )
    return replace(matcher.result(counted=True), warnings=(warning,) if warning else ())


class _Matcher:
    """Pairs names in rounds, from the surest rule to the least. A round sees only what the earlier ones left."""

    def __init__(self, genes: list[str], cells: Cells) -> None:
        self.cells, self.genes, self.names = cells, np.array(genes, object), cells.gene_names.to_numpy(object)
        self.target = np.full(len(self.names), -1, np.int32)
        self.how = np.full(len(genes), "missing", object)
        self.missing = np.ones(len(genes), bool)
        self.doubts: dict[str, str] = {}
        self.translated = cells.gene_column == ORTHOLOG_COLUMN

    def pair(self, wanted: Any, offered: Any, how: str, blank: object = "") -> None:
        """Match by equal keys, one for each model gene and one for each gene of the data."""
        wanted, offered = np.asarray(wanted), np.asarray(offered)
        open_, free = np.flatnonzero(self.missing & (wanted != blank)), np.flatnonzero(self.target < 0)
        open_ = open_[~pd.Index(wanted[open_]).duplicated()]
        hits = pd.Index(wanted[open_]).get_indexer(offered[free])
        matched = open_[hits[hits >= 0]]
        self.target[free[hits >= 0]], self.how[matched], self.missing[matched] = matched, how, False

    def search(self, literal: bool) -> None:
        """Every rule but that of the plain name."""
        wanted, offered = self.wanted, self.offered
        dates = self._mend_dates(offered)
        if literal:
            self.pair(wanted, offered, "spelling")
            self.pair(_each(dotted, wanted), offered, "spelling")
        if not literal or len(set(self.species)) > 1 or (~self.missing).sum() < 0.2 * min(len(wanted), len(offered)):
            self._by_other_names(wanted, offered)
        mended = self.target[dates]
        self.how[mended[mended >= 0]] = "mended date"

    @cached_property
    def wanted(self) -> np.ndarray:
        return _bare(tuple(self.genes))

    @cached_property
    def offered(self) -> np.ndarray:
        return _bare(tuple(self.names)).copy()  # dates are mended in place

    @cached_property
    def others(self) -> dict[str, np.ndarray]:
        """The data's other names for its genes. Those are of no use once the genes go by their orthologs."""
        columns = {} if self.translated else name_columns(self.cells.var, self.cells.gene_column)
        return {column: _bare(tuple(names)) for column, names in columns.items()}

    @cached_property
    def evident(self) -> tuple[str | None, str | None]:
        """The species of the model and of the data, where their names show it."""
        data = None if self.translated else evident_species(self.offered, *self.others.values())
        return evident_species(self.wanted), data

    @cached_property
    def species(self) -> tuple[str, str]:
        model, data = self.evident
        return model or likely_species(self.wanted), data or likely_species(self.offered)

    def species_warning(self) -> str | None:
        """What to say if the two sides are of different species, and no table gave their orthologs."""
        if (self.how == "name").all():
            return None
        model, data = self.species
        if model == data or {model, data} <= set(SPECIES) or self.translated:
            return None
        # A model's few genes may not show its species. Then it is likely the data's, if that has nearly all of them.
        if self.evident[0] is None and (self.how == "name").mean() > SAME_SPECIES_SHARE:
            return None
        return (
            f"The genes of {self.cells.name} are {data} genes, and the model's are {model} genes. denota has no "
            "orthologs for that pair, so only genes of the same name were matched, and those may be unrelated. "
            f"Give a table of orthologs with {self.cells.options.spell('orthologs')}."
        )

    def _by_other_names(self, wanted: np.ndarray, offered: np.ndarray) -> None:
        for column, names in self.others.items():
            self.pair(wanted, names, f"column {column}")
        spellings = _each(folded, wanted), _each(folded, offered)
        model, data = self.species
        ids = [names for names in self.others.values() if share(GENE_ID, spread(names)) > 0.5]
        if model != data and {model, data} <= set(SPECIES):
            offers = [look_up(names, data) for names in (offered, *ids)]
            self._by_ortholog(look_up(wanted, model), offers, spellings)
            return
        self.pair(*spellings, "spelling")
        if self.missing.any() and model == data and model in SPECIES:
            self._by_identity(*(look_up(names, model) for names in (wanted, *ids, offered)))

    def _by_identity(self, model: Known, *offers: Known) -> None:
        # A former symbol may have meant something else in its day, so it gives way to an ID or a current one.
        for data in offers:
            self.pair(model.gene * model.current, data.gene * data.current, "Ensembl ID", 0)
            self.pair(model.gene, data.gene * data.current, "former name", 0)
        self.pair(model.gene, offers[-1].gene, "former name", 0)

    def _by_ortholog(self, model: Known, offers: list[Known], spellings: tuple[np.ndarray, np.ndarray]) -> None:
        wanted, *offered = (it.family if "mouse" in self.species else it.human for it in (model, *offers))
        # Within a family, the member of the same name is the counterpart.
        self.pair(np.where(wanted > 0, spellings[0], ""), spellings[1], "ortholog")
        for keys, data in zip(offered, offers, strict=True):
            self.pair(wanted * model.current, keys * data.current, "ortholog", 0)
        self.pair(*spellings, "spelling")
        self.pair(wanted, offered[0] * offers[0].current, "ortholog", 0)
        self.pair(wanted, offered[0], "ortholog", 0)

    def _mend_dates(self, offered: np.ndarray) -> list[int]:
        """Put genes in place of Excel's dates, and say where. Of two possible genes, the data must hold the other."""
        if sum(name.isdigit() for name in spread(offered)) > 10:  # Entrez IDs, which would pass for days
            return []
        dates = {int(at): genes for at in np.flatnonzero(self.target < 0) if (genes := date_genes(offered[at]))}
        present = {name.upper().replace("MTARC", "MARC").replace("MARCHF", "MARCH") for name in offered if dates}
        repeats, mended = Counter(dates.values()), []
        for position, genes in dates.items():
            left = [gene for gene in genes if gene not in present]
            if len(left) == 1 and repeats[genes] == 1:
                offered[position] = left[0]
                mended.append(position)
            elif len(genes) > 1:
                self.doubts[self.names[position]] = " or ".join(genes)
        return mended

    def result(self, *, counted: bool) -> GeneMatch:
        used = np.flatnonzero(self.target >= 0)
        matched = np.full(len(self.genes), "", object)
        shown = self.cells.var.index.to_numpy(object) if self.translated else self.names
        matched[self.target[used]] = shown[used]
        self.how[self.target[used[shown[used] != self.names[used]]]] = "ortholog"
        repeated = np.flatnonzero(np.bincount(self.target[used], minlength=len(self.genes)) > 1)
        shared = used[np.isin(self.target[used], repeated)]
        if len(shared):
            matched[repeated] = pd.Series(shown[shared]).groupby(self.target[shared]).agg(" + ".join)
        lines = []
        if counted:
            ways = ", ".join(f"{count:,} by {how}" for how, count in Counter(self.how[~self.missing]).items())
            lines.append(f"found {(~self.missing).sum():,} of the model's {len(self.genes):,} genes ({ways}).")
        if len(repeated):
            lines.append(f"summed the duplicates of {len(repeated):,} genes ({listing(self.genes[repeated], 3)}).")
        if self.doubts:
            dates = ", ".join(f"{name!r} ({genes})" for name, genes in self.doubts.items())
            lines.append(f"left out the dates that Excel made of either of two genes: {dates}.")
        table = pd.DataFrame({"gene": self.genes, "matched": matched, "how": self.how})
        return GeneMatch(self.target, table, tuple(f"{self.cells.name}: {line}" for line in lines))


@lru_cache(maxsize=8)
def _bare(names: tuple[str, ...]) -> np.ndarray:
    """Cached, since one query's genes are matched several times."""
    return _each(bare, names)


def _each(change: Callable[[str], str], names: Iterable[str]) -> np.ndarray:
    return np.array([change(name) if isinstance(name, str) else "" for name in names], object)


def _are_positions(names: Sequence[str] | pd.Index | np.ndarray) -> bool:
    """Numbers are positions unless they run as high as Entrez IDs do."""
    some = spread(names)
    if all(name.isdecimal() for name in some):
        return max(map(int, some)) < max(70_000, len(names))
    return sum(_POSITION.fullmatch(name) is not None for name in some) > len(some) / 2
