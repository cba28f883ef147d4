"""A user's table of orthologs, which gives a data set's genes the names of another species."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from denota.cells.cells import Cells
from denota.cells.genes.features import ORTHOLOG_COLUMN, name_columns
from denota.cells.genes.spelling import bare, folded
from denota.cells.genes.table import look_up
from denota.errors import DenotaError, listing
from denota.io.output.tables import unguard
from denota.io.read_errors import blaming
from denota.io.text import read_rows


def read_orthologs(path: Path) -> pd.DataFrame:
    """The table's fields. A header or a title is no gene's name, so it needs no telling apart."""
    with blaming(path, "as a table of orthologs"):
        table = pd.DataFrame(read_rows(path)).fillna("").replace("NA", "")
    if table.shape[1] < 2:
        raise DenotaError(f"{path} needs two columns: the data's genes, and their orthologs.")
    return table.apply(lambda column: [bare(name) for name in unguard(column)])


def with_orthologs(cells: Cells, table: pd.DataFrame, model_genes: Sequence[str]) -> Cells:
    """`cells`, with each gene named after its ortholog. One that has none keeps its name."""
    path, own = cells.options.orthologs, cells.gene_names.to_numpy(object)
    keys = table.map(folded)
    given = [own, *name_columns(cells.var, cells.gene_column).values()]
    lists = [pd.Series([folded(bare(name)) if isinstance(name, str) else "" for name in names]) for names in given]
    hits = [((names.isin(keys[at]) & (names != "")).sum(), names, at) for names in lists for at in keys]
    found, names, source = max(hits, key=lambda hit: hit[0])
    if not found:
        raise DenotaError(
            f"No column of {path} holds genes of {cells.name} ({listing(own, 3)}). "
            f"Its last row is {listing(table.iloc[-1])}."
        )
    wanted = {folded(bare(gene)) for gene in model_genes}
    target = max(keys.columns.drop(source)[::-1], key=lambda at: _fitness(keys[at], wanted))
    pairs = pd.DataFrame({"key": keys[source], "ortholog": table[target]})
    # Of several orthologs, a gene takes its namesake, or else one that the model has, or else the first.
    pairs["rank"] = -2 * (keys[target] == keys[source]) - keys[target].isin(wanted)
    pairs = pairs[(pairs["key"] != "") & (pairs["ortholog"] != "")].sort_values("rank", kind="stable")
    orthologs = names.map(pairs.drop_duplicates("key").set_index("key")["ortholog"])
    # A gene must not be added to another's ortholog because it happens to have that name.
    kept = np.where(pd.Index(own).isin(orthologs), own + " (no ortholog)", own)
    var = cells.var.assign(**{ORTHOLOG_COLUMN: np.where(orthologs.isna(), kept, orthologs)})
    line = (
        f"{cells.name}: {orthologs.count():,} of the {len(own):,} genes go by their orthologs, from column "
        f"{source + 1} to column {target + 1} of {path} ({cells.options.spell('orthologs')})."
    )
    return replace(cells, var=var, gene_column=ORTHOLOG_COLUMN, decisions=(*cells.decisions, line))


def _fitness(keys: pd.Series, wanted: set[str]) -> tuple[int, int]:
    """How many of the model's genes a column holds, and then how many human or mouse ones."""
    names = keys.unique()
    known = max(len(np.unique(look_up(names, species).gene)) for species in ("human", "mouse"))
    return len(wanted.intersection(names)), known
