"""`Annotator`: train on a labelled reference, then name the cells of any query."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from denota.annotation.contract import Markers, Method
from denota.annotation.methods import METHODS
from denota.annotation.prediction import pipeline
from denota.annotation.prediction.phases import Request, Trained
from denota.annotation.prediction.study import Queries, SampleColumn, Study, open_files
from denota.annotation.references.assembly import assemble
from denota.annotation.references.audit import audit_from_state, audit_reference, audit_state
from denota.annotation.references.reading import References, read_references
from denota.annotation.references.transfer import LabelTransfer
from denota.annotation.results import Annotation, Audit
from denota.annotation.types.hierarchy import Hierarchy
from denota.annotation.types.tree import Tree
from denota.annotation.types.type_map import TypeMapSource, read_type_map, with_type_map
from denota.cells.genes.matching import gene_list_id
from denota.errors import DenotaError, DenotaWarning
from denota.io.labels.reading import LabelSource
from denota.io.reading import Data, open_cells
from denota.io.sheet import Sheet
from denota.model.estimator import Estimator
from denota.model.file import Arrays, as_stored
from denota.options import ReadOptions
from denota.version import __version__

if TYPE_CHECKING:
    from denota.annotation.sources.markers.reading import MarkerSource
    from denota.annotation.sources.profiles.reading import ProfileSource

Orthologs = str | PathLike[str] | None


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
    genes_: list[str]
    hierarchy_: Hierarchy
    """The types with their ancestors, levels and Cell Ontology terms."""
    provenance_: dict[str, Any]
    type_map_: pd.DataFrame | None
    """What became of each reference's labels. `fit` takes it back, edited, as `type_map`."""
    audit_: Audit | None
    """What `fit` found about the reference's labels, for a method that holds cells out."""
    decisions_: list[str]
    """The choices that `fit` made in reading the references. They name paths, so a model file holds none."""
    warnings_: list[str]
    """What `fit` found amiss, the audit's findings included. A model file holds only those."""

    def fit(
        self,
        reference: References,
        labels: LabelSource | Sequence[LabelSource],
        *,
        levels: str | Sequence[str] | None = None,
        type_map: TypeMapSource | None = None,
        batch: str | None = None,
        sheet: Sheet | None = None,
        label_column: str | None = None,
        keep_unknown: bool = False,
        query: Data | None = None,
    ) -> Self:
        """Train on the labelled cells of one reference or several.

        Parameters
        ----------
        reference
            A data set, or a list or dict of them. Types are matched across them, and the first one's names win.
        labels
            The finest types: a column of `obs`, a table joined by barcode (`label_column` picks its column), or a
            Series. With several references, one for all or a list with one for each.
        levels
            Columns of coarser types, the coarsest first.
        type_map
            Synonyms and parents, as a path or a DataFrame in the layout of `type_map_`.
        batch
            A column of donors or studies, which training then balances and holds out whole.
        sheet
            A table with a row for each sample of the references, whose columns `batch`, `labels` and `levels` may name.
        keep_unknown
            Train on the labels `unknown`, `unassigned` and `NA`, which otherwise mean unlabelled.
        query
            If it is known already, only genes that it has are used, which suits it better.
        """
        if self.contract.fit is None:
            raise DenotaError(
                f"denota does not train {self.method!r} models. Pass one as `model=`, or make a new Annotator."
            )
        given, default = read_type_map(type_map), METHODS["denota"]
        references = read_references(
            reference,
            labels,
            levels=levels,
            batch=batch,
            sheet=sheet,
            label_column=label_column,
            keep_unknown=keep_unknown,
        )
        known = None if query is None else open_cells(query)
        assembly = assemble(
            references,
            given,
            known,
            match_types=LabelTransfer(default, default.settings(), self.runtime),
            first_fit=LabelTransfer(self.contract, self.settings, self.runtime),
            seed=self.runtime.seed,
        )
        joined = replace(assembly.reference, query=known and replace(known, obs=known.obs[[]], source=None, parts=()))
        fitted = self.contract.fit(joined, self.settings, self.runtime)
        self.arrays_, self.genes_ = as_stored(fitted.arrays), joined.match.table["gene"].iloc[fitted.genes].tolist()
        self.hierarchy_, self.type_map_, self.decisions_ = assembly.hierarchy, assembly.type_map, assembly.decisions
        self.audit_ = None if fitted.held_out is None else audit_reference(joined, fitted.held_out, assembly.samples)
        self.warnings_ = [*([] if self.audit_ is None else self.audit_.warnings), *assembly.warnings]
        self.provenance_ = {
            "trained_by": f"denota {__version__}",
            "date": datetime.now(UTC).date().isoformat(),
            "reference": ", ".join(one.name for one in references),
            "batch": batch,
            "cells_per_type": dict(zip(joined.types, np.bincount(joined.codes).tolist(), strict=True)),
            "gene_list": gene_list_id(joined.cells),
        }
        for line in assembly.warnings:
            warnings.warn(line, DenotaWarning, stacklevel=2)
        return self

    def fit_markers(
        self, markers: "MarkerSource", *, tissue: str | None = None, type_map: TypeMapSource | None = None
    ) -> Self:
        """Make a model from lists of marker genes: a dict of type to genes, a DataFrame or a path.

        `tissue` picks the rows of a table that covers several. The model's method is then `markers`.
        """
        from denota.annotation.sources.markers.model import marker_model

        saved, decisions = marker_model(markers, tissue)
        if self.method not in ("denota", saved.method):
            raise DenotaError(f"Method {self.method!r} needs reference cells. Leave `method=` out with markers.")
        self.method, self.arrays_ = saved.method, saved.method_arrays
        self.settings = self.contract.settings()
        self._set_state(saved.state, saved.state_arrays)
        if type_map is not None:
            self.hierarchy_ = with_type_map(self.hierarchy_, read_type_map(type_map))
        self.decisions_ = decisions
        return self

    def fit_profiles(
        self,
        profiles: "ProfileSource",
        *,
        type_map: TypeMapSource | None = None,
        query: Data | None = None,
        **reading: Any,
    ) -> Self:
        """Train on cells simulated from each type's mean expression: a DataFrame of genes by types, or a path.

        `reading` overrides what denota decides about the table: `scale`, `log_base` and `orientation`.
        """
        from denota.annotation.sources.profiles.simulation import LABELS, STATES, simulated_reference

        cells, provenance = simulated_reference(profiles, self.runtime.seed, ReadOptions(**reading))
        self.fit(cells, LABELS, batch=STATES, type_map=type_map, query=query)
        self.provenance_ |= provenance
        if self.audit_ is not None:
            self.audit_.suspects = self.audit_.suspects[:0]
        return self

    def predict(
        self,
        query: Queries,
        *,
        sample: SampleColumn = None,
        sheet: Sheet | None = None,
        per_cell: bool = False,
        orthologs: Orthologs = None,
        client: Any = None,
    ) -> pd.DataFrame:
        """A row for each cell by barcode, with the columns of cells.csv.

        `sample` is the column of the query's samples, each of which may have its own batch effect. Without it, denota
        takes the data sets of a list, or a column that plainly names samples; `False` means that there are none.
        `sheet` is a table with a row for each sample, whose columns are added.
        With `per_cell`, a cell's answer does not depend on the other cells. `orthologs` is their table, for a
        species that denota does not know. A dask `client` shares out the work.
        """
        request = Request(per_cell, probabilities=False, client=client)
        table = self._predict(query, sample, sheet, orthologs, request).cells
        # As text, because pandas refuses to compare categorical columns whose categories differ.
        return table.astype(dict.fromkeys(table.select_dtypes("category"), object))

    def predict_proba(
        self,
        query: Queries,
        *,
        sample: SampleColumn = None,
        sheet: Sheet | None = None,
        per_cell: bool = False,
        orthologs: Orthologs = None,
        client: Any = None,
    ) -> pd.DataFrame:
        """The probability of each type (columns) for each cell (rows)."""
        request = Request(per_cell, doublets=False, client=client)
        return self._predict(query, sample, sheet, orthologs, request).probabilities

    def embed(
        self,
        query: Queries,
        *,
        sample: SampleColumn = None,
        sheet: Sheet | None = None,
        per_cell: bool = False,
        orthologs: Orthologs = None,
        client: Any = None,
    ) -> np.ndarray:
        """Each cell's place in the model's embedding, as float32 (cells, dimensions)."""
        if not self.contract.abilities.embeds:
            raise DenotaError(f"Method {self.method!r} has no embedding. The default method has one.")
        request = Request(per_cell, embedding=True, probabilities=False, doublets=False, client=client)
        return np.asarray(self._predict(query, sample, sheet, orthologs, request).embedding)

    def annotate(
        self,
        query: Queries | Study,
        *,
        sample: SampleColumn = None,
        sheet: Sheet | None = None,
        per_cell: bool = False,
        clusters: LabelSource | None = None,
        groupby: str | None = None,
        markers: bool = True,
        orthologs: Orthologs = None,
        client: Any = None,
    ) -> Annotation:
        """All that the command gives: the verdict, labels, embedding, expected accuracy, novel groups and warnings.

        `sheet` is a table with a row for each sample. `clusters` are voted by: `"auto"`, or as `labels` are given to
        `fit`. `groupby` is the column to give the composition by, if not the samples. `markers` reads a sample of the
        query once more, for the dot plot.
        """
        model = self._trained(per_cell)
        if not isinstance(query, Study):
            files = open_files(query, self.genes_, _reading(orthologs))
            query = Study.of(files, sample=sample, sheet=sheet, clusters=clusters, groupby=groupby)
        result = pipeline.annotate(model, query, per_cell=per_cell, markers=markers, client=client)
        result.params = {"method": self.method, "seed": self.runtime.seed, "per_cell": per_cell}
        result.params |= {"sample": query.samples.column or "", "groupby": query.groupby or ""}
        return result

    @property
    def types_(self) -> list[str]:
        """The finest types."""
        return self.hierarchy_.types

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
        facts |= {"levels": self.hierarchy_.levels, "parents": self.hierarchy_.parents}
        facts["ontology_ids"] = self.hierarchy_.terms
        if self.markers_ is not None:
            facts["driver_genes"] = self.drivers(5).groupby("type", sort=False)["gene"].agg(list).to_dict()
        return facts

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        state: dict[str, Any] = {"types": self.types_, "genes": self.genes_, "provenance": self.provenance_}
        state["hierarchy"], arrays = self.hierarchy_.to_dict(), Arrays()
        if self.type_map_ is not None:
            state["type_map"] = self.type_map_.astype(object).where(self.type_map_.notna(), None).to_dict("list")
        if self.audit_ is not None:
            state["audit"], arrays = audit_state(self.audit_)
        return state, arrays

    def _set_state(self, state: dict[str, Any], arrays: Arrays) -> None:
        self.arrays_ = self.contract.upgrade(self.arrays_)
        types, self.genes_, self.provenance_ = state["types"], state["genes"], state["provenance"]
        self.hierarchy_ = Hierarchy(types, **state["hierarchy"]) if "hierarchy" in state else Tree().hierarchy(types)
        self.type_map_ = None
        if "type_map" in state:
            self.type_map_ = pd.DataFrame(state["type_map"]).astype({"agreement": float, "cells": "Int64"})
        self.audit_ = audit_from_state(state["audit"], arrays, types) if "audit" in state else None
        self.decisions_, self.warnings_ = [], [] if self.audit_ is None else self.audit_.warnings

    def _trained(self, per_cell: bool) -> Trained:
        self.check_fitted()
        if per_cell and not self.contract.abilities.per_cell:
            raise DenotaError(f"Method {self.method!r} needs a cell's neighbours, which rules out `per_cell=True`.")
        learned = (self.arrays_, self.genes_, self.hierarchy_, self.provenance_)
        trusted = self.audit_ is None or self.audit_.passed
        return Trained(self.contract, self.settings, self.runtime, *learned, trusted)

    def _predict(
        self, query: Queries, sample: SampleColumn, sheet: Sheet | None, orthologs: Orthologs, request: Request
    ) -> Annotation:
        model = self._trained(request.per_cell)
        files = open_files(query, self.genes_, _reading(orthologs))
        result = pipeline.predict(model, Study.of(files, sample=sample, sheet=sheet), request)
        for line in result.warnings:
            warnings.warn(line, DenotaWarning, stacklevel=3)
        return result


def _reading(orthologs: Orthologs) -> ReadOptions:
    return ReadOptions(orthologs=None if orthologs is None else Path(orthologs))
