"""`Annotator`: train on a labelled reference, then name the cells of any query."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from denota.annotation import review
from denota.annotation.audit import audit_reference
from denota.annotation.methods import IMPORTED, get_method
from denota.annotation.prediction import predict_cells
from denota.annotation.reference import make_reference
from denota.annotation.results import Annotation, Audit
from denota.annotation.tables import tabulate
from denota.cells.cells import Cells
from denota.cells.genes.matching import GeneMatch, gene_list_id, match_genes
from denota.cells.samples import concatenate
from denota.errors import DenotaError, DenotaWarning
from denota.io.labels.reading import LabelSource, read_labels
from denota.io.reading import Data, open_cells, open_samples
from denota.model.file import Arrays, as_stored, write_model
from denota.model.runtime import Runtime
from denota.model.settings import make_settings
from denota.version import __version__

Queries = Data | Sequence[Data] | Mapping[str, Data]


class Annotator:
    """Names cells' types from a labelled reference.

    Parameters
    ----------
    method
        `denota`, `lider`, `logistic`, `pca-mlp`, `actinn`, `singlecellnet` or `moana`.
    seed
        The same seed gives the same model and the same labels.
    device
        `auto` (CUDA where there is one), `cpu`, `cuda`, `cuda:N` or `mps`.
    progress
        Show progress bars on stderr.
    checkpoint
        A file from which an interrupted `lider` run resumes.
    **settings
        The method's own settings.
    """

    types_: list[str]
    genes_: list[str]
    arrays_: Arrays
    provenance_: dict[str, Any]
    decisions_: list[str]
    """The choices that `fit` made in reading the reference and its labels."""
    audit_: Audit | None = None
    """What `fit` found about the reference's labels, for a method that holds cells out. It is not saved."""

    def __init__(
        self,
        method: str = "denota",
        *,
        seed: int = 0,
        device: str = "auto",
        progress: bool = False,
        checkpoint: str | PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        self.method = method
        self.settings = make_settings(get_method(method).settings, settings, method)
        self.runtime = Runtime(seed, device, progress, None if checkpoint is None else Path(checkpoint))

    def fit(
        self,
        reference: Data,
        labels: LabelSource,
        *,
        batch: str | None = None,
        label_column: str | None = None,
        query: Data | None = None,
    ) -> Self:
        """Train on the labelled cells of `reference`.

        `labels` is a column of `obs`, a table joined by barcode (`label_column` picks its column), or a Series.
        `batch` is a column of donors or studies, which training then balances and holds out whole.
        If the `query` is known already, only genes that it has are used, which suits it better.
        """
        cells = open_cells(reference)
        labelled, known = read_labels(labels, cells, column=label_column), None if query is None else open_cells(query)
        given, names, self.decisions_ = make_reference(cells, labelled, batch, known)
        fitted = get_method(self.method).fit(given, self.settings, self.runtime)
        self.types_, self.genes_ = given.types, [names[gene] for gene in fitted.genes]
        self.arrays_ = as_stored(fitted.arrays)
        self.audit_ = None if fitted.held_out is None else audit_reference(given, fitted.held_out)
        self.provenance_ = {
            "trained_by": f"denota {__version__}",
            "date": datetime.now(UTC).date().isoformat(),
            "reference": Path(cells.name).name,
            "batch": batch,
            "cells_per_type": dict(zip(given.types, np.bincount(given.codes).tolist(), strict=True)),
            "gene_list": gene_list_id(cells),
        }
        return self

    def predict(self, query: Queries, *, per_cell: bool = False, client: Any = None) -> pd.DataFrame:
        """A row for each cell by barcode, with the columns of cells.csv.

        With `per_cell`, a cell's answer does not depend on the other cells. A dask `client` shares out the work.
        """
        table = self._checked(query, per_cell, client).cells
        # As text, because pandas refuses to compare categorical columns whose categories differ.
        return table.astype(dict.fromkeys(table.select_dtypes("category"), object))

    def predict_proba(self, query: Queries, *, per_cell: bool = False, client: Any = None) -> pd.DataFrame:
        """The probability of each type (columns) for each cell (rows)."""
        return self._checked(query, per_cell, client).probabilities

    def embed(self, query: Queries, *, per_cell: bool = False, client: Any = None) -> np.ndarray:
        """Each cell's place in the model's embedding, as float32 (cells, dimensions)."""
        if not get_method(self.method).abilities.embeds:
            raise DenotaError(f"Method {self.method!r} has no embedding. The default method has one.")
        return np.asarray(self._checked(query, per_cell, client, embed=True).embedding)

    def annotate(
        self,
        query: Queries,
        *,
        per_cell: bool = False,
        clusters: LabelSource | None = None,
        groupby: str | None = None,
        markers: bool = True,
        client: Any = None,
    ) -> Annotation:
        """All that the command gives: labels, embedding, expected accuracy, groups of novel cells and warnings.

        `clusters` are voted by, and are given as `labels` are to `fit`. `groupby` is a column of `obs` to give the
        composition by. `markers` reads a sample of the query once more, for the dot plot.
        """
        samples = self._open(query)
        cells = concatenate(samples, "the query")
        groupby = groupby or ("sample" if len(samples) > 1 else None)
        voters = None if clusters is None else read_labels(clusters, cells, parameter="clusters").values
        groups = None if groupby is None else cells.column(groupby, "groupby")
        result = self._predict(samples, per_cell, client, embed=True)
        table, rng = result.cells, np.random.default_rng(self.runtime.seed)

        result.warnings += review.status_warnings(table)
        if result.expected_accuracy is not None:
            result.warnings += review.accuracy_warnings(result.expected_accuracy, table)
        if result.embedding is not None and table["novelty"].notna().any():
            from denota.annotation.markers import group_novel_cells

            table["novel_group"], result.novel_groups = group_novel_cells(cells, table, result.embedding, rng)
        if markers and "type_means" in self.arrays_:
            from denota.annotation.markers import marker_expression

            match = self._match(cells)
            result.marker_expression = marker_expression(self.arrays_, self.types_, cells, match, table, rng)
        if voters is not None:
            table["cluster_label"], result.clusters, lines = review.vote(table, voters)
            result.warnings += lines
        if groups is not None:
            result.composition, lines = review.composition(table, groups)
            result.warnings += lines
        return result

    def drivers(self, count: int = 10) -> pd.DataFrame:
        """The `count` genes that speak most for each type, by the model's own weights: `type`, `gene`, `weight`."""
        if "drivers" not in self._arrays():
            raise DenotaError(f"Method {self.method!r} does not name the genes that drive a type.")
        genes = review.top_drivers(self.arrays_, count)
        columns = {
            "type": np.repeat(self.types_, genes.shape[1]),
            "gene": np.array(self.genes_)[genes.ravel()],
            "weight": np.take_along_axis(self.arrays_["drivers"], genes, axis=1).ravel(),
        }
        return pd.DataFrame(columns)

    def describe(self) -> dict[str, Any]:
        """What `denota inspect` says of the model."""
        held = self._arrays().get("held_out.codes", ())
        facts: dict[str, Any] = self._document() | {"genes": len(self.genes_)}
        facts |= facts.pop("provenance")
        if self.method in IMPORTED:
            del facts["seed"]
        if get_method(self.method).abilities.calibrates:
            facts["reference_cells_in_file"] = len(held)
        if "drivers" in self.arrays_:
            facts["driver_genes"] = self.drivers(5).groupby("type", sort=False)["gene"].agg(list).to_dict()
        return facts

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as one safetensors file, which `denota.load` opens."""
        arrays = self._arrays()
        write_model(Path(path), self._document(), arrays)

    @classmethod
    def restore(cls, document: dict[str, Any], arrays: Arrays, **runtime: Any) -> Self:
        """The model that a file holds."""
        model = cls(document["method"], seed=document.get("seed", 0), **runtime, **document["settings"])
        model.types_, model.genes_, model.provenance_ = document["types"], document["genes"], document["provenance"]
        model.arrays_ = arrays
        return model

    def _document(self) -> dict[str, Any]:
        return {
            "kind": "annotator",
            "method": self.method,
            "types": self.types_,
            "genes": self.genes_,
            "seed": self.runtime.seed,
            "settings": asdict(self.settings),
            "preprocessing": get_method(self.method).preprocessing,
            "provenance": self.provenance_,
        }

    def _arrays(self) -> Arrays:
        if not hasattr(self, "arrays_"):
            raise DenotaError("This Annotator is not trained. Call fit first, or open a model with denota.load.")
        return self.arrays_

    def _open(self, query: Queries) -> dict[str, Cells]:
        self._arrays()
        if isinstance(query, list | tuple) and not all(isinstance(data, str | PathLike) for data in query):
            query = {str(number): data for number, data in enumerate(query)}
        if isinstance(query, Mapping):
            return {name: open_cells(data, genes=self.genes_) for name, data in query.items()}
        if isinstance(query, str | PathLike | list | tuple):
            return open_samples([query] if isinstance(query, str | PathLike) else query, genes=self.genes_)
        return {"query": open_cells(query, genes=self.genes_)}

    def _match(self, cells: Cells) -> GeneMatch:
        gene_list = self.provenance_.get("gene_list")
        return match_genes(self.genes_, cells, gene_list=gene_list, literal=self.method == "celltypist")

    def _checked(self, query: Queries, per_cell: bool, client: Any, *, embed: bool = False) -> Annotation:
        result = self._predict(self._open(query), per_cell, client, embed=embed)
        for line in result.warnings:
            warnings.warn(line, DenotaWarning, stacklevel=3)
        return result

    def _predict(self, samples: dict[str, Cells], per_cell: bool, client: Any, *, embed: bool) -> Annotation:
        """Each sample gets a first phase of its own, since each may come from another platform."""
        method = get_method(self.method)
        if per_cell and not method.abilities.per_cell:
            raise DenotaError(f"Method {self.method!r} needs a cell's neighbours, which rules out `per_cell=True`.")
        matches = {name: self._match(cells) for name, cells in samples.items()}
        options = {"per_cell": per_cell, "embed": embed, "client": client}
        parts = [
            predict_cells(method, self.arrays_, self.settings, cells, matches[name], self.runtime, **options)
            for name, cells in samples.items()
        ]
        result = tabulate(parts, samples, matches, self.types_)
        if method.abilities.calibrates and result.expected_accuracy is None:
            result.decisions.append(
                "The model holds no reference cells, so confidence is not calibrated to this query."
            )
        for cells, match, part in zip(samples.values(), matches.values(), parts, strict=True):
            result.decisions += [
                *cells.decisions,
                *match.decisions,
                *review.zero_filled(match.found, part.found, cells),
            ]
            result.warnings += review.gene_warnings(self.arrays_, self.types_, part.found, cells)
        return result
