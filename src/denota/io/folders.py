"""Finding the samples in what a user points at: files, Cell Ranger's folders, GEO's downloads and archives."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from denota.cells.genes.features import choose_genome
from denota.cells.matrix import MemoryMatrix
from denota.cells.source import Source
from denota.errors import DenotaError, listing
from denota.io.archives import unpack
from denota.io.formats import is_zarr
from denota.io.formats.matrix_market import is_matrix, lacks_matrix, matrix_beside
from denota.io.output.atomic import is_result
from denota.io.read_errors import blaming
from denota.options import ReadOptions

_PACKED = r"(\.(gz|bz2|xz|zip))?$"
_SUFFIXES = re.compile(rf"(?i)(\.(h5ad|h5|zarr|loom|rds|rda|rdata|mtx|csv|tsv|txt|tab|xlsx|tar|tgz))?{_PACKED}")
_CONTAINERS = re.compile(rf"(?i)\.(h5ad|h5|zarr|loom|rds|rda|rdata|tar|tgz){_PACKED}")
_TABLES = re.compile(rf"(?i)^(?!.*(readme|meta|annot|label|filelist|summary)).*\.(csv|tsv|txt|tab|xlsx){_PACKED}")
# The parts of a path that Cell Ranger and STARsolo give to every sample alike.
_GENERIC = re.compile(
    r"(?i)[_.-]?((sample_)?(filtered|raw)_(feature|gene)_bc_matri(x|ces)(_h5|_mex)?|matrix)$"
    r"|^(outs|count|filtered|raw|Gene|Solo\.out)$"
)
# In the order of preference. Cell Ranger's `raw` matrices hold every droplet, and are read only when pointed at.
_CELL_RANGER = (
    "filtered_feature_bc_matrix.h5",
    "filtered_feature_bc_matrix",
    "sample_filtered_feature_bc_matrix.h5",
    "sample_filtered_feature_bc_matrix",
    "filtered_gene_bc_matrices",
    "filtered_gene_bc_matrices_mex",
    "filtered_gene_bc_matrices_h5.h5",
    "per_sample_outs",
    "outs",
    "count",
    "filtered",
)
_DEPTH = 6


@dataclass(frozen=True)
class Input:
    """One file or store for a reader."""

    path: Path
    shown: str
    """Its path as the user knows it, which for one unpacked from an archive is not `path`."""
    notes: tuple[str, ...] = ()

    def detach(self, source: Source) -> Source:
        """`source`, in memory if its file was unpacked only for the moment."""
        if self.shown == str(self.path):
            return source
        layers = {
            name: replace(layer, matrix=MemoryMatrix(layer.matrix.load())) for name, layer in source.layers.items()
        }
        extras = source.extras()
        return replace(source, layers=layers, extras=lambda: extras, original=None)


@contextmanager
def find_inputs(paths: list[Path], options: ReadOptions) -> Iterator[dict[str, Input]]:
    """The samples at `paths`, by distinct names. Archives are unpacked for as long as the context lasts."""
    with ExitStack() as stack:
        samples: dict[Path, Input] = {}
        for path in (match for given in paths for match in _expand(given)):
            found = _find(path, options, stack, _DEPTH)
            if not found:
                raise DenotaError(
                    f"There is no count matrix in {path}, which holds {listing(it.name for it in _entries(path))}. "
                    "A 10x folder has matrix.mtx, barcodes.tsv and features.tsv or genes.tsv, gzipped or not."
                )
            for sample in found:  # the three files of a triplet are one sample
                samples.setdefault(sample.path.resolve(), sample)
        yield dict(zip(_names([Path(sample.shown) for sample in samples.values()]), samples.values(), strict=True))


def _expand(path: Path) -> list[Path]:
    """A path, or the files of a pattern or of a GEO prefix such as `GSM123_`."""
    if path.exists():
        return [path]
    matches = sorted(path.parent.glob(path.name)) if "*" in path.name else []
    if matches := matches or [match for match in _entries(path.parent) if _is_prefix(path.name, match)]:
        return matches
    raise DenotaError(f"There is no file or folder {path}.")


def _is_prefix(prefix: str, path: Path) -> bool:
    return is_matrix(path) and re.match(rf"{re.escape(prefix.rstrip('_.-'))}[_.-]matrix\.", path.name) is not None


def _entries(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.glob("*") if not entry.name.startswith((".", "__MACOSX")))


def _find(path: Path, options: ReadOptions, stack: ExitStack, depth: int) -> list[Input]:
    if depth < 0:
        return []
    with blaming(path, "at its start"):
        if is_zarr(path):
            return [Input(path, str(path))]
        if path.is_file():
            if (unpacked := unpack(path, stack)) is None:
                path = matrix_beside(path) or path
                return [Input(path, str(path))]
            found = _find(unpacked, options, stack, depth - 1)
            return [replace(sample, shown=sample.shown.replace(str(unpacked), str(path))) for sample in found]
    return _in_folder(path, options, stack, depth)


def _in_folder(folder: Path, options: ReadOptions, stack: ExitStack, depth: int) -> list[Input]:
    entries = _entries(folder)
    files = [entry for entry in entries if _CONTAINERS.search(entry.name) and "molecule_info" not in entry.name]
    if lone := [entry for entry in entries if lacks_matrix(entry)]:
        raise DenotaError(f"{lone[0]} lists the cells of a matrix, but its matrix.mtx is missing.")
    if matrices := [entry for entry in entries if is_matrix(entry)]:
        # STARsolo and kallisto put partial counts beside the whole.
        whole = [matrix for matrix in matrices if matrix.name.startswith("matrix.mtx")][:1]
        # A GEO series may give some of its samples in another format. Any other file is made from these matrices.
        taken = {_accession(matrix) for matrix in matrices}
        others = [] if None in taken else [file for file in _filtered(files) if _accession(file) not in {None, *taken}]
        found = [sample for file in others for sample in _find(file, options, stack, depth - 1)]
        return [*(Input(matrix, str(matrix)) for matrix in whole or _filtered(matrices)), *found]
    for name in _CELL_RANGER:
        if (folder / name).exists() and (found := _find(folder / name, options, stack, depth - 1)):
            return found
    folders = [entry for entry in entries if entry.is_dir()]
    if folders and "_gene_bc_matrices" in folder.name:
        genome = choose_genome([entry.name for entry in folders], options, str(folder))
        found = _find(folder / genome, options, stack, depth - 1)
        return [replace(it, notes=(f"reading the genome {genome} ({options.spell('genome')}).",)) for it in found]
    inner = [
        sample for entry in _filtered(sorted({*files, *folders})) for sample in _find(entry, options, stack, depth - 1)
    ]
    if given := _without_results(inner):
        return given
    tables = (
        [entry for entry in entries if _TABLES.search(entry.name) and not is_result(entry)]
        if depth >= _DEPTH - 2
        else []
    )
    return [sample for table in tables for sample in _find(table, options, stack, depth - 1)] or inner


def _without_results(samples: list[Input]) -> list[Input]:
    """denota's own results hold another sample's cells again."""
    return [sample for sample in samples if not is_result(sample.path)]


def _accession(path: Path) -> str | None:
    return match[0] if (match := re.match(r"GSM\d+", path.name)) else None


def _filtered(paths: list[Path]) -> list[Path]:
    """Without the unfiltered twin of a filtered matrix, which holds the same cells again."""
    names = {path.name for path in paths}
    return [path for path in paths if "raw" not in path.name or path.name.replace("raw", "filtered") not in names]


def _names(paths: list[Path]) -> list[str]:
    """The last telling part of each path, and as many before it as make the names differ."""
    parts = [_telling_parts(path) for path in paths]
    for count in range(1, max(map(len, parts), default=0) + 1):
        names = ["_".join(part[-count:]) for part in parts]
        if len(set(names)) == len(names):
            return names
    return [f"{'_'.join(part[-1:])}_{number}" for number, part in enumerate(parts, 1)]


def _telling_parts(path: Path) -> list[str]:
    # Below Cell Ranger 2's folder of matrices there is only the genome.
    named = takewhile(
        lambda part: not part.endswith("_gene_bc_matrices"), Path(os.path.normpath(path.absolute())).parts[1:]
    )
    return [name for part in named if (name := _GENERIC.sub("", _SUFFIXES.sub("", part)))]
