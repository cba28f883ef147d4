"""What the names of cells and genes look like, and the orientation that follows from them."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from denota.cells.genes.table import are_known
from denota.cells.groups import as_text
from denota.cells.source import Source
from denota.errors import DenotaError, listing
from denota.options import ReadOptions

BARCODE = re.compile(r"[ACGT]{8}")
GENE_ID = re.compile(r"(?:^|[_|: -])(ENS[A-Z]*G\d{11}|WBGene\d{8}|FBgn\d{7}|AT[1-5CM]G\d{5})(?:\.\d+)?(?![A-Za-z\d])")
ASSEMBLY = r"GRC[a-z]\d+|hg\d\d|mm\d\d?|rn\d|mRatBN7|Mmul_10|Sscrofa11|danRer\d+|(?i:human|mouse)"
GENOME = re.compile(rf"^({ASSEMBLY})(?:[_-]premrna)?(?:[_-]+|\.{{2,}})")
CELL_HEADING = re.compile(
    r"(?i)(cell|sample|well|spot)s?[ _.]?(ids?|names?|barcodes?|index)?|barcodes?|obs_names|entity.?id"
)
GENE_HEADING = re.compile(r"(?i)(gene|feature|ensembl|entrez|hgnc)[a-z_ .]*|symbols?|var_names")
_CELL_NAME = re.compile(r"(?i)[ACGT]{8}|cell[ _.-]?\d|^(?:GSM|SRR|ERR)\d{5}")
_GENE_NAME = re.compile(rf"{GENE_ID.pattern}|^[Gg]ene[ _.-]?\d")


def heading_key(heading: object) -> str:
    """A column's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", as_text(heading).lower())


def fov_key(headings: Sequence[str]) -> tuple[str, ...]:
    """The two headings by which CosMx knows a cell, its field of view and its number in that, if both are there."""
    keys = [heading_key(heading) for heading in headings]
    # AtoMx adds a `cell_id` that is text, after the `cell_ID` that is the number.
    return (headings[keys.index("fov")], headings[keys.index("cellid")]) if {"fov", "cellid"} <= set(keys) else ()


def spread(names: Sequence[object] | pd.Index | pd.Series | np.ndarray, limit: int = 300) -> list[str]:
    """Some names from all along a list."""
    return [str(name) for name in names[:: max(1, len(names) // limit)]]


def share(pattern: re.Pattern[str], names: list[str]) -> float:
    """The share of `names` in which `pattern` occurs."""
    return sum(pattern.search(name) is not None for name in names) / max(1, len(names))


def rows_are_genes(source: Source, model_genes: Sequence[str], options: ReadOptions) -> bool:
    """Whether the names say that the rows of `source` are genes. It takes strong evidence to overrule a format."""
    rows, columns = source.obs.index, source.main.var.index
    # Numbers are no evidence: cells are as often numbered as genes are.
    wanted = pd.Index([gene for gene in model_genes if not gene.isdigit()], dtype=object)
    lean = _gene_likeness(rows, wanted) - _gene_likeness(columns, wanted)
    if abs(lean) < 0.5 and not _is_anndata(source):
        lean += _share_known(rows) - _share_known(columns)
    if source.rows != "unknown":
        return lean >= 0.5 if source.rows == "usually cells" else lean > -0.5
    if abs(lean) >= 0.25:
        return lean > 0
    if GENE_HEADING.fullmatch(source.corner) or CELL_HEADING.fullmatch(source.corner):
        return GENE_HEADING.fullmatch(source.corner) is not None
    raise DenotaError(
        f"Cannot tell whether the rows of {source.name} ({listing(rows, 3)}) or its columns ({listing(columns, 3)}) "
        f"are the cells. Pass {options.spell('orientation', 'cells-by-genes')} or "
        f"{options.spell('orientation', 'genes-by-cells')}."
    )


def _share_known(names: pd.Index) -> float:
    return float(are_known([name.partition("|")[0] for name in spread(names)]).mean())


def _is_anndata(source: Source) -> bool:
    """An AnnData in memory was put together by its owner, and is opened too often to look its names up."""
    return hasattr(source.original, "obs_names")


def _gene_likeness(names: pd.Index, wanted: pd.Index) -> float:
    some = spread(names)
    likeness = share(_GENE_NAME, some) - share(_CELL_NAME, some)
    if abs(likeness) < 0.5 and len(wanted):
        likeness += wanted.isin(names).sum() / min(len(wanted), len(names))
    return likeness
