"""Which of the matrices that a pipeline writes for one sample is the one for analysis."""

import re
from collections import defaultdict
from pathlib import Path

from denota.errors import listing
from denota.io.folders.names import stem

OUTPUTS = (
    # Space Ranger, for Visium HD: cells if it segmented them, or else the bins that its own analysis takes
    "segmented_outputs",
    "binned_outputs",
    "filtered_feature_cell_matrix.h5",
    "filtered_feature_cell_matrix",
    # Cell Ranger `multi`, whose pooled matrix holds the samples' cells again
    "per_sample_outs",
    "sample_filtered_feature_bc_matrix.h5",
    "sample_filtered_feature_bc_matrix",
    "sample_feature_bc_matrix.h5",
    "sample_feature_bc_matrix",
    # Cell Ranger `count`
    "filtered_feature_bc_matrix.h5",
    "filtered_feature_bc_matrix",
    "filtered_gene_bc_matrices",
    "filtered_gene_bc_matrices_mex",
    "filtered_gene_bc_matrices_h5.h5",
    "outs",
    "count",
    # Parse's split-pipe, which writes all samples together and each apart
    "all-sample",
    "all-well",
    "DGE_filtered",
    # Xenium, MERSCOPE, kb and STARsolo
    "cell_feature_matrix.h5",
    "cell_feature_matrix",
    "cell_by_gene.csv",
    "counts_filtered",
    "filtered",
)
"""A folder with one of these is a pipeline's output. The first that holds a matrix is read, and nothing beside it."""
NAMED_MATRIX = re.compile(r"(?i).*(MolsPerCell|exprMat_file|cell_by_gene|cell_feature_matrix)")
"""BD Rhapsody, CosMx, MERSCOPE and Xenium put the sample's name first, and many other tables beside the matrix."""
NO_MATRIX = re.compile(
    r"(?i)molecule_info|feature_slice|_posterior\.h5$|ckpt\.tar|(probe|peak|tf)_bc_matrix|(^|_)(spatial|analysis)\.tar"
)
"""What Cell Ranger, Space Ranger and CellBender write in a matrix's format, and is no matrix of genes."""

# Words by which the names of one sample's matrices differ, from the best to the worst. "" is a name with none of them.
_VERSIONS = (
    ("filtered", "", "unfiltered", "raw"),
    # With introns, as Cell Ranger counts and as nuclei need. STARsolo's SJ has junctions for genes.
    ("GeneFull_Ex50pAS", "GeneFull_ExonOverIntron", "GeneFull", "Gene", "Velocyto", "SJ", ""),
    ("segmented_outputs", "binned_outputs", "square_008um", "square_016um", "square_002um", ""),
    ("RSEC", "DBEC", ""),
)
_WORDS = [
    re.compile(rf"(?<![A-Za-z])({'|'.join(filter(None, words))})(?![A-Za-z])", re.I if "raw" in words else 0)
    for words in _VERSIONS
]
_FORMATS = (".h5", "", ".zip", ".mtx", ".tar", ".csv", ".zarr")
_OF_A_PIPELINE = re.compile(r"(?i)bc_matri|cell_matrix|feature_matrix|MolsPerCell")
_STATE = re.compile(r"(.*?)((?:un)?spliced|ambiguous|(?<=cells_x_genes\.)(?:total|mature|nascent|cell|nucleus))")


def version(name: str) -> tuple[str, tuple[int, ...]]:
    """What a name has in common with those of the sample's other matrices, and its rank among them."""
    rest, ranks = stem(name), []
    for words, pattern in zip(_VERSIONS, _WORDS, strict=True):
        match = pattern.search(rest)
        ranks.append([word.lower() for word in words].index(match[0].lower() if match else ""))
        rest = pattern.sub("", rest)
    return "_".join(re.findall(r"[^\W_]+", rest.removesuffix("_MEX"))), tuple(ranks)


def is_unfiltered(name: str) -> bool:
    return version(name)[1][0] > _VERSIONS[0].index("")


def best_versions(paths: list[Path]) -> dict[Path, list[Path]]:
    """The paths to read, each with those that are passed over as other versions or formats of it."""
    groups = defaultdict(list)
    for path in paths:
        key, ranks = version(path.name)
        # Only a pipeline's own names show that two formats hold one matrix.
        form = _format_rank(path) if _OF_A_PIPELINE.search(path.name) else 0
        groups[key].append(((*ranks, form), path))
    best: dict[Path, list[Path]] = {}
    for group in groups.values():
        top = min(rank for rank, _ in group)
        best |= {path: [other for rank, other in group if rank != top] for rank, path in group if rank == top}
    return dict(sorted(best.items()))


def _format_rank(path: Path) -> int:
    suffix = re.match(r"(\.\w+)?", path.name.removeprefix(stem(path.name)))
    return _FORMATS.index(suffix[0]) if suffix and suffix[0] in _FORMATS else len(_FORMATS)


def whole_counts(matrices: list[Path]) -> dict[Path, list[Path]]:
    """The Matrix Market files to read, each with those to add to it: some pipelines count by state of splicing."""
    states: dict[str, dict[str, Path]] = defaultdict(dict)
    for path in matrices:
        match = _STATE.fullmatch(stem(path.name))
        states[match[1].rstrip("._-") if match else stem(path.name)][match[2] if match else ""] = path
    whole: dict[Path, list[Path]] = {}
    for found in states.values():
        parts = [found[state] for state in ("spliced", "mature", "unspliced", "nascent", "ambiguous") if state in found]
        first, *others = [found[state] for state in ("", "total") if state in found][:1] or parts or found.values()
        whole[first] = others if first in parts else []
    return whole


def passing_over(others: list[Path]) -> tuple[str, ...]:
    """The decision about the matrices beside the one that is read."""
    names = listing([path.name for path in others], 6)
    return (f"passed over {names} beside it. To read one of those, give its path.",) if others else ()
