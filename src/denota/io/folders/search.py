"""Finding the samples in what a user points at: files, pipelines' folders, GEO's downloads and archives."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from denota.cells.genes.features import choose_genome
from denota.cells.matrix import MemoryMatrix
from denota.cells.source import Source
from denota.errors import DenotaError, listing
from denota.io.folders.archives import unpack
from denota.io.folders.names import CONTAINER, TABLE, accession
from denota.io.folders.pipelines import NAMED_MATRIX, NO_MATRIX, OUTPUTS, best_versions, passing_over, whole_counts
from denota.io.formats import is_zarr
from denota.io.formats.matrix_market import is_matrix, lone_barcodes, matrix_beside
from denota.io.output.guards import RECORD, is_result
from denota.io.read_errors import blaming
from denota.options import ReadOptions

_DEPTH = 8
"""Folders. An archive of `cellranger multi` runs has its matrices seven deep."""
_TABLE_DEPTH = 2
"""Further down, a table is more likely a pipeline's statistics than counts."""


@dataclass(frozen=True)
class Input:
    """One file or store for a reader."""

    path: Path
    shown: str
    """Its path as the user knows it, which for one unpacked from an archive is not `path`."""
    notes: tuple[str, ...] = ()
    added: tuple[Path, ...] = ()
    """Matrices of the same cells, in other states of splicing, whose counts belong to it."""
    given: Path | None = None
    """The user's path that it was found at."""
    is_result: bool = False

    def detach(self, source: Source) -> Source:
        """`source`, in memory if its file was unpacked only for the moment."""
        if self.shown == str(self.path):
            return source
        layers = {
            name: replace(layer, matrix=MemoryMatrix(layer.matrix.load())) for name, layer in source.layers.items()
        }
        extras = source.extras()
        return replace(source, layers=layers, extras=lambda: extras, original=None, check=lambda: None)


@contextmanager
def find_inputs(paths: list[Path], options: ReadOptions) -> Iterator[list[Input]]:
    """The samples at `paths`. Archives are unpacked for as long as the context lasts."""
    with ExitStack() as stack:
        inputs: dict[Path, Input] = {}
        for path in (match for given in paths for match in _expand(given)):
            found = _Search(options, stack).at(path, 0)
            if not found:
                raise DenotaError(
                    f"There is no count matrix in {path}, which holds {listing(it.name for it in _entries(path))}. "
                    "A 10x folder has matrix.mtx, barcodes.tsv and features.tsv or genes.tsv, gzipped or not."
                )
            for one in found:  # the three files of a triplet are one sample
                inputs.setdefault(one.path.resolve(), replace(one, given=path))
        yield list(inputs.values())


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


@dataclass(frozen=True)
class _Search:
    options: ReadOptions
    stack: ExitStack

    def at(self, path: Path, depth: int) -> list[Input]:
        if depth > _DEPTH:
            return []
        with blaming(path, "at its start"):
            if is_zarr(path):
                return [Input(path, str(path))]
            if path.is_file():
                if (unpacked := unpack(path, self.stack)) is None:
                    path = matrix_beside(path) or path
                    return [Input(path, str(path))]
                found = self.at(unpacked, depth + 1)
                return [replace(one, shown=one.shown.replace(str(unpacked), str(path))) for one in found]
        return self._in_folder(path, depth)

    def _in_folder(self, folder: Path, depth: int) -> list[Input]:
        entries = [entry for entry in _entries(folder) if not NO_MATRIX.search(entry.name)]
        files = [entry for entry in entries if CONTAINER.search(entry.name)]
        folders = [entry for entry in entries if entry.is_dir()]
        if lone := lone_barcodes([entry.name for entry in entries]):
            raise DenotaError(f"{folder / lone} lists the cells of a matrix, but its matrix.mtx is missing.")
        if matrices := [entry for entry in entries if is_matrix(entry)]:
            triplets = [replace(one, is_result=is_result(one.path)) for one in self._triplets(matrices)]
            return triplets + self._best_of(_of_other_samples(files, matrices), depth)
        names = {entry.name for entry in entries}
        for name in filter(names.__contains__, OUTPUTS):
            if found := self.at(folder / name, depth + 1):
                rivals = [folder / "binned_outputs"] if name == "segmented_outputs" else []
                return _noting(found, passing_over([path for path in rivals if path.exists()]))
        if folders and "_gene_bc_matrices" in folder.name:
            genome = choose_genome([entry.name for entry in folders], self.options, str(folder))
            note = f"reading the genome {genome} ({self.options.spell('genome')})."
            return _noting(self.at(folder / genome, depth + 1), (note,))
        # denota's own results hold another sample's cells again. They are read only where there is nothing else.
        results = set(filter(is_result, entries)) if any(name.endswith(RECORD) for name in names) else set()
        if named := [entry for entry in entries if NAMED_MATRIX.match(entry.name) and entry not in results]:
            others = _of_other_samples(files, named)
            rest = sorted({*files, *folders} - {*named, *others})
            return _noting(self._best_of(named, depth), passing_over(rest)) + self._best_of(others, depth)
        inner = self._best_of(sorted({*files, *folders} - results), depth)
        if given := [one for one in inner if not one.is_result]:
            return given
        tables = [entry for entry in entries if depth <= _TABLE_DEPTH and TABLE.search(entry.name)]
        return (
            self._best_of([table for table in tables if table not in results], depth)
            or inner
            or [replace(one, is_result=True) for one in self._best_of(sorted(results & {*files, *folders}), depth)]
        )

    def _triplets(self, matrices: list[Path]) -> list[Input]:
        # Beside its matrix.mtx, STARsolo puts others that share out the reads of several genes.
        plain = [matrix for matrix in matrices if matrix.name.startswith("matrix.mtx")][:1]
        whole = whole_counts(plain or matrices)
        best = best_versions(list(whole))
        return [Input(path, str(path), passing_over(others), tuple(whole[path])) for path, others in best.items()]

    def _best_of(self, paths: list[Path], depth: int) -> list[Input]:
        """The samples at `paths`, without the other versions of each."""
        found = []
        for path, others in best_versions(paths).items():
            if inputs := self.at(path, depth + 1):
                found += _noting(inputs, passing_over(others))
            else:
                found += self._best_of(others, depth)
        return found


def _of_other_samples(files: list[Path], matrices: list[Path]) -> list[Path]:
    """A GEO series may give some of its samples in another format. Any other file is made from these matrices."""
    taken = {accession(matrix) for matrix in matrices}
    return [] if None in taken else [file for file in files if accession(file) not in {None, *taken}]


def _noting(inputs: list[Input], notes: tuple[str, ...]) -> list[Input]:
    return [replace(one, notes=(*notes, *one.notes)) for one in inputs]
