"""What the names of files say: their format, and which sample they are of."""

import os
import re
from itertools import takewhile
from pathlib import Path

_PACKED = r"(\.(gz|bz2|xz|zst|zip))?$"
_CONTAINERS = "h5ad|h5|h5seurat|zarr|loom|rds|rda|rdata|tar|tgz"
_TABLES = "csv|tsv|txt|tab|xlsx"
CONTAINER = re.compile(rf"(?i)\.({_CONTAINERS}){_PACKED}")
TABLE = re.compile(rf"(?i)^(?!.*(readme|meta|annot|label|filelist|summary)).*\.({_TABLES}){_PACKED}")
_SUFFIXES = re.compile(rf"(?i)(\.({_CONTAINERS}|{_TABLES}|mtx))?{_PACKED}")
# The parts of a path that a pipeline gives to every sample alike.
_GENERIC = re.compile(
    r"(?i)[_.-]?((sample_)?((filtered|raw)_)?(feature|gene)_(bc|cell)_matri(x|ces)(_h5|_mex)?|(cell_feature_)?matrix"
    r"|Solo\.out|(RSEC|DBEC)_MolsPerCell(_MEX)?|exprMat_file|cell_by_gene)$"
    r"|^(outs|count|filtered|raw|Gene(Full\w*)?|Velocyto|(un)?spliced|(counts|DGE)_(un)?filtered|cells_x_genes.*"
    r"|count_matrix|DGE|all-(sample|well)|af_quant|alevin|quants_mat|(binned|segmented)_outputs|square_\d+um)$"
)


def stem(name: str) -> str:
    """A name without the suffixes of its format and its compression."""
    return _SUFFIXES.sub("", name)


def accession(path: Path) -> str | None:
    """GEO's number of the sample."""
    return match[0] if (match := re.match(r"GSM\d+", path.name)) else None


def sample_names(paths: list[Path]) -> list[str]:
    """The last telling part of each path, and as many before it as make the names differ."""
    parts = [telling_parts(path) for path in paths]
    for count in range(1, max(map(len, parts), default=0) + 1):
        names = ["_".join(part[-count:]) for part in parts]
        if len(set(names)) == len(names):
            return names
    return [f"{'_'.join(part[-1:])}_{number}" for number, part in enumerate(parts, 1)]


def telling_parts(path: Path) -> list[str]:
    # Below Cell Ranger 2's folder of matrices there is only the genome.
    named = takewhile(
        lambda part: not part.endswith("_gene_bc_matrices"), Path(os.path.normpath(path.absolute())).parts[1:]
    )
    return [name for part in named if (name := _GENERIC.sub("", stem(part)))]
