"""Label transfer within training: to match two references' types, and to share out a parent's cells."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from denota.annotation.contract import Method
from denota.annotation.prediction.phases import Request, Trained
from denota.annotation.prediction.pipeline import predict
from denota.annotation.prediction.study import Study
from denota.annotation.references.assembly import make_reference
from denota.annotation.references.audit import audit_reference
from denota.annotation.results import Annotation, Audit
from denota.annotation.types.hierarchy import Hierarchy
from denota.cells.cells import Cells
from denota.cells.genes.matching import gene_list_id
from denota.model.runtime import Runtime


@dataclass(frozen=True)
class LabelTransfer:
    """A `Transfer` by one method."""

    method: Method
    settings: Any
    runtime: Runtime

    def __call__(self, cells: Cells, labels: pd.Categorical, query: Cells) -> tuple[Annotation, Audit | None]:
        assert self.method.fit is not None
        runtime, reference = replace(self.runtime, checkpoint=None), make_reference(cells, labels, None, query)[0]
        fitted = self.method.fit(reference, self.settings, runtime)
        genes, hierarchy = reference.match.table["gene"].iloc[fitted.genes].tolist(), Hierarchy(reference.types)
        provenance = {"gene_list": gene_list_id(cells)}
        model = Trained(self.method, self.settings, runtime, fitted.arrays, genes, hierarchy, provenance)
        result = predict(model, Study.of({"query": query}), Request(doublets=False))
        return result, None if fitted.held_out is None else audit_reference(reference, fitted.held_out)
