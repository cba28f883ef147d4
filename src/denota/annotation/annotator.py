"""`Annotator`: train on a labelled reference, then name the cells of any query."""

from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from denota.annotation.contract import Block, Query, Reference
from denota.annotation.methods import get_method
from denota.annotation.results import Annotation
from denota.cells.genes import match_genes, own_genes
from denota.io.labels import LabelSource, read_labels
from denota.io.model_file import Arrays, write_model
from denota.io.reading import Data, open_cells
from denota.nn.runtime import Runtime
from denota.settings import make_settings


class Annotator:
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

    def fit(self, reference: Data, labels: LabelSource, *, batch: str | None = None) -> Self:
        cells = open_cells(reference)
        values = read_labels(labels, cells).values
        labelled = np.flatnonzero(values.codes >= 0)
        names, match = own_genes(cells)
        self.types_ = list(values.categories)
        batches = None if batch is None else cells.column(batch, "--batch").codes[labelled]
        given = Reference(cells.subset(labelled), match, self.types_, values.codes[labelled].astype(int), batches)
        fitted = get_method(self.method).fit(given, self.settings, self.runtime)
        self.genes_, self.arrays_ = [names[gene] for gene in fitted.genes], fitted.arrays
        return self

    def annotate(self, query: Data, *, per_cell: bool = False) -> Annotation:
        cells, method = open_cells(query), get_method(self.method)
        match = match_genes(self.genes_, cells)
        counts = cells.take(np.arange(cells.n_cells))
        block = Block(match.project(counts), np.asarray(counts.sum(axis=1)).ravel())
        sample = block if method.abilities.adapts and not per_cell else None
        scores = method.prepare(self.arrays_, self.settings, Query(match.found, sample), self.runtime)(block)
        probabilities = pd.DataFrame(scores.probabilities, cells.obs.index, self.types_)
        table = pd.DataFrame({"best_guess": probabilities.idxmax(axis=1), "confidence": probabilities.max(axis=1)})
        return Annotation(table, probabilities, match.table, scores.embedding)

    def predict(self, query: Data, *, per_cell: bool = False) -> pd.DataFrame:
        return self.annotate(query, per_cell=per_cell).cells

    def predict_proba(self, query: Data, *, per_cell: bool = False) -> pd.DataFrame:
        return self.annotate(query, per_cell=per_cell).probabilities

    def embed(self, query: Data) -> np.ndarray | None:
        return self.annotate(query).embedding

    def save(self, path: str | PathLike[str]) -> None:
        document = {"kind": "annotator", "method": self.method, "settings": asdict(self.settings)}
        write_model(Path(path), document | {"genes": self.genes_, "types": self.types_}, self.arrays_)

    @classmethod
    def restore(cls, document: dict[str, Any], arrays: Arrays, **runtime: Any) -> Self:
        model = cls(document["method"], **runtime, **document["settings"])
        model.genes_, model.types_, model.arrays_ = document["genes"], document["types"], arrays
        return model
