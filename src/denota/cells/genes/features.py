"""Which features are genes of the genome at hand, and which column names them."""

import re

import numpy as np
import pandas as pd

from denota.cells.names import GENE_ID, GENOME, share, spread
from denota.errors import DenotaError, listing
from denota.options import ReadOptions

# Types are listed by what they are not, as CELLxGENE's `feature_type` holds biotypes such as protein_coding.
_OTHER_TYPES = {
    "antibody capture": "antibody",
    "protein expression": "antibody",
    "adt": "antibody",
    "antigen capture": "antigen",
    "multiplexing capture": "multiplexing",
    "crispr guide capture": "guide",
    "custom": "custom",
    "peaks": "peak",
    "atac": "peak",
    "spike-in": "spike-in",
    "negative control probe": "control",
    "negative control codeword": "control",
    "unassigned codeword": "control",
    "deprecated codeword": "control",
    "genomic control": "control",
    "blank codeword": "control",
    "ab": "antibody",
    "hto": "multiplexing",
}
_OTHER_NAMES = {
    "spike-in": r"(?i:ERCC)[-._]\d{5}|SIRV\d+$",
    "peak": r"chr\w{1,2}[:_.-]\d+[-_.]\d+$",
    "antibody": r"(?:ADT[-_]|adt_)\d*\D|.*(?:TotalSeq|pAbO$|\(Ab\)$)",
    "multiplexing": r"(?i:HTO|hashtag)[-_. ]?\d+$|SampleTag\d\d",
    # CosMx, MERSCOPE and Xenium
    "control": r"(?i:(?:Neg.?(?:Prb|Probe)|Negative|System.?Control|False.?Code|Blank|Intergenic.Region)[-_. ]?\d+$"
    r"|NegControl(?:Probe|Codeword)|(?:Unassigned|Deprecated)Codeword|antisense[-_.])",
    "summary": r"X?_*(?:no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)$|N_(?:unmapped|multimapping|noFeature|ambiguous)$",  # noqa: E501
}
_ANY_OTHER = re.compile("|".join(f"({pattern})" for pattern in _OTHER_NAMES.values()))
_SYMBOL_COLUMN = re.compile(
    r"(?i)(feature|gene|hgnc|mgi|external_gene|gene_short)?[ _.]?(name|symbol)s?|genes?|features"
)
_NAME_COLUMN = re.compile(r"(?i).*(name|symbol|ids?|ensembl|accession)s?|genes?|features?")
ORTHOLOG_COLUMN = "denota_ortholog"
"""The column of `var` that `orthologs=` adds. It names the genes, also in what `denota.read` gives."""


def feature_kinds(var: pd.DataFrame) -> np.ndarray:
    """What each feature is if it is not a gene (`antibody`, `peak`, `spike-in` ...), and "" if it is."""
    import pyarrow as pa
    import pyarrow.compute as pc

    kinds, by_name = np.full(len(var), "", object), list(_OTHER_NAMES)
    # Arrow finds the few such names five times as fast as `re`, which counts in a study of hundreds of files.
    names = var.index.to_numpy(object)
    found = pc.match_substring_regex(pa.array(names, pa.string()), f"^(?:{_ANY_OTHER.pattern})").fill_null(False)
    for position in np.flatnonzero(found.to_numpy(zero_copy_only=False)):
        if (match := _ANY_OTHER.match(names[position])) and match.lastindex:
            kinds[position] = by_name[match.lastindex - 1]
    for column in var.columns.intersection(["feature_types", "feature_type", "feature_biotype", "Type"]):
        for value in var[column].dropna().unique():
            if kind := other_type(str(value)):
                kinds[var[column].isin([value])] = kind
    return kinds


def other_type(feature_type: str) -> str:
    """The kind of a feature type that is not RNA, however R has spelled it, or else ""."""
    return _OTHER_TYPES.get(re.sub(r"[._]", " ", feature_type.lower()), "")


def choose_genome(genomes: list[str], options: ReadOptions, name: str) -> str:
    """The genome to read, of those in a file."""
    chosen, parameter = options.genome, options.spell("genome")
    if chosen is None and len(genomes) == 1:
        return genomes[0]
    if chosen is None:
        raise DenotaError(f"{name} holds several genomes: {listing(genomes, 20)}. Choose one with {parameter}.")
    if chosen not in genomes:
        raise DenotaError(f"{name} has no genome {chosen!r} for {parameter}. It has: {listing(genomes, 20)}.")
    return chosen


def other_genomes(var: pd.DataFrame, is_gene: np.ndarray, options: ReadOptions, name: str) -> np.ndarray:
    """Whether each feature is a gene of another species than the chosen, in a mixture of species."""
    if "genome" in var:
        genomes = var["genome"].astype(object).fillna("").to_numpy()
    elif share(GENOME, spread(var.index)) > 0.5:
        genomes = var.index.str.extract(GENOME, expand=False).fillna("").to_numpy()
    elif (ids := _ids_of_two_species(var)) is not None:
        genomes = (
            ids.str.extract(r"^ENS(MUS|)G\d", expand=False).map({"MUS": "mouse", "": "human"}).fillna("").to_numpy()
        )
    else:
        return np.zeros(len(var), bool)
    sizes = pd.Series(genomes[is_gene & (genomes != "")]).value_counts()
    # A virus or a transgene beside the host's genome needs no choice.
    if len(sizes) == 0 or (options.genome is None and sizes.iloc[0] > 0.9 * sizes.sum()):
        return np.zeros(len(var), bool)
    return is_gene & (genomes != choose_genome(sorted(map(str, sizes.index)), options, name))


def _ids_of_two_species(var: pd.DataFrame) -> pd.Series | None:
    """The IDs of a combined reference that marks its genomes in no other way, as STARsolo's and kb's do not."""
    ids = var.get("gene_ids", var.index)
    some = spread(ids, 50)
    has_both = all(any(name.startswith(prefix) for name in some) for prefix in ("ENSG0", "ENSMUSG0"))
    return pd.Series(ids).astype(str) if has_both else None


def choose_gene_column(var: pd.DataFrame, options: ReadOptions, name: str) -> str | None:
    """The column of `var` to name genes by: the chosen one, or the symbols beside an index of IDs or numbers."""
    if (chosen := options.gene_column) is not None:
        if chosen in var:
            return chosen
        if chosen in ("index", var.index.name):
            return None
        raise DenotaError(
            f"The genes of {name} have no column {chosen!r} for {options.spell('gene_column')}. They have: "
            f"{listing(['index', *var.columns], 30)}."
        )
    if ORTHOLOG_COLUMN in var:
        return ORTHOLOG_COLUMN
    if _are_ids(var.index):
        for column in var.columns:
            if _SYMBOL_COLUMN.fullmatch(str(column)) and not _are_ids(var[column]):
                return column
    return None


def name_columns(var: pd.DataFrame, gene_column: str | None) -> dict[str, np.ndarray]:
    """The genes' other names and IDs, besides those that they go by."""
    columns = {
        str(column): var[column].to_numpy(object)
        for column in var.columns
        if _NAME_COLUMN.fullmatch(str(column)) and column != gene_column
    }
    return columns if gene_column is None else columns | {"index": var.index.to_numpy(object)}


def _are_ids(names: pd.Index | pd.Series) -> bool:
    some = spread(names)
    return share(GENE_ID, some) > 0.8 or all(name.isdigit() for name in some)
