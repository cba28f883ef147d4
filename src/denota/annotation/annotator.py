"""`Annotator`: train on a labelled reference, then name the cells of any query."""

import warnings
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from denota.annotation.audit import audit_reference
from denota.annotation.contract import Markers, Method
from denota.annotation.methods import METHODS
from denota.annotation.prediction import predict_cells
from denota.annotation.reference import make_reference
from denota.annotation.results import Annotation, Audit
from denota.annotation.study import Queries, Study, open_files
from denota.annotation.summaries import accuracy, genes, groups
from denota.annotation.tables import tabulate
from denota.cells.cells import Cells
from denota.cells.genes.matching import GeneMatch, gene_list_id, match_genes
from denota.errors import DenotaError, DenotaWarning
from denota.io.labels.reading import LabelSource, read_labels
from denota.io.reading import Data, open_cells
from denota.model.estimator import Estimator
from denota.model.file import Arrays, as_stored
from denota.version import __version__


class Annotator(Estimator[Method]):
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

    kind, methods = "annotator", METHODS
    types_: list[str]
    genes_: list[str]
    provenance_: dict[str, Any]
    decisions_: list[str]
    """The choices that `fit` made in reading the reference and its labels."""
    audit_: Audit | None
    """What `fit` found about the reference's labels, for a method that holds cells out. It is not saved."""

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
        if self.contract.fit is None:
            raise DenotaError(f"denota does not train {self.method!r} models. Pass one as `model=`.")
        cells = open_cells(reference)
        labelled, known = read_labels(labels, cells, column=label_column), None if query is None else open_cells(query)
        given, names, self.decisions_ = make_reference(cells, labelled, batch, known)
        fitted = self.contract.fit(given, self.settings, self.runtime)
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
        if not self.contract.abilities.embeds:
            raise DenotaError(f"Method {self.method!r} has no embedding. The default method has one.")
        return np.asarray(self._checked(query, per_cell, client, embed=True).embedding)

    def annotate(
        self,
        query: Queries | Study,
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
        study = query if isinstance(query, Study) else Study.of(self._open(query), clusters, groupby)
        result = self._predict(study.files, per_cell, client, embed=True)
        cells, table, rng = study.cells, result.cells, np.random.default_rng(self.runtime.seed)
        result.params = {"method": self.method, "seed": self.runtime.seed, "per_cell": per_cell}
        result.params["groupby"] = study.groupby or ""
        result.warnings += accuracy.status_warnings(table)
        if result.expected_accuracy is not None:
            result.warnings += accuracy.accuracy_warnings(result.expected_accuracy, table)
        if result.embedding is not None and table["novelty"].notna().any():
            from denota.annotation.summaries.novel_groups import group_novel_cells

            table["novel_group"], result.novel_groups = group_novel_cells(cells, table, result.embedding, rng)
        if markers and self.markers_ is not None:
            match = self._match(cells)
            result.marker_expression = genes.marker_expression(self.markers_, self.types_, cells, match, table, rng)
        if study.clusters is not None:
            table["cluster_label"], result.clusters, lines = groups.vote(table, study.clusters)
            result.warnings += lines
        if study.groups is not None:
            result.composition, lines = groups.composition(table, study.groups)
            result.warnings += lines
        return result

    @property
    def markers_(self) -> Markers | None:
        """What sets the types apart, for a method that says."""
        self.check_fitted()
        return None if self.contract.markers is None else self.contract.markers(self.arrays_)

    def drivers(self, count: int = 10) -> pd.DataFrame:
        """The `count` genes that speak most for each type, by the model's own weights: `type`, `gene`, `weight`."""
        if self.markers_ is None:
            raise DenotaError(f"Method {self.method!r} does not name the genes that drive a type.")
        top = self.markers_.top(count)
        columns = {
            "type": np.repeat(self.types_, top.shape[1]),
            "gene": np.array(self.genes_)[top.ravel()],
            "weight": np.take_along_axis(self.markers_.weights, top, axis=1).ravel(),
        }
        return pd.DataFrame(columns)

    def describe(self) -> dict[str, Any]:
        """What `denota inspect` says of the model."""
        self.check_fitted()
        facts: dict[str, Any] = {"kind": self.kind, "method": self.method, "types": self.types_}
        facts |= {"genes": len(self.genes_)} | ({} if self.contract.fit is None else {"seed": self.runtime.seed})
        facts |= {"settings": asdict(self.settings), "preprocessing": self.contract.preprocessing}
        facts |= self.provenance_ | self.contract.facts(self.arrays_)
        if self.markers_ is not None:
            facts["driver_genes"] = self.drivers(5).groupby("type", sort=False)["gene"].agg(list).to_dict()
        return facts

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        return {"types": self.types_, "genes": self.genes_, "provenance": self.provenance_}, {}

    def _set_state(self, state: dict[str, Any], arrays: Arrays) -> None:
        self.types_, self.genes_, self.provenance_ = state["types"], state["genes"], state["provenance"]
        self.decisions_, self.audit_ = [], None

    def _open(self, query: Queries) -> dict[str, Cells]:
        self.check_fitted()
        return open_files(query, self.genes_)

    def _match(self, cells: Cells) -> GeneMatch:
        gene_list = self.provenance_.get("gene_list")
        return match_genes(self.genes_, cells, gene_list=gene_list, literal=self.contract.abilities.literal_genes)

    def _checked(self, query: Queries, per_cell: bool, client: Any, *, embed: bool = False) -> Annotation:
        result = self._predict(self._open(query), per_cell, client, embed=embed)
        for line in result.warnings:
            warnings.warn(line, DenotaWarning, stacklevel=3)
        return result

    def _predict(self, samples: dict[str, Cells], per_cell: bool, client: Any, *, embed: bool) -> Annotation:
        """Each sample gets a first phase of its own, since each may come from another platform."""
        method = self.contract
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
            result.decisions += [*cells.decisions, *match.decisions, *genes.zero_filled(match.found, part.found, cells)]
            result.warnings += genes.gene_warnings(self.markers_, self.types_, part.found, cells)
        return result
