"""`Job`: one data set on its way to being denoised, for the command and the in-place function alike."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from denota.cells.cells import Cells
from denota.denoising.block_denoiser import BlockDenoiser
from denota.denoising.denoiser import Denoiser
from denota.denoising.evidence.results import Evidence
from denota.version import __version__


@dataclass(frozen=True, eq=False)
class Job:
    cells: Cells
    model: Denoiser
    denoiser: BlockDenoiser
    evidence: Evidence
    decisions: list[str]
    warnings: list[str]

    @classmethod
    def start(cls, cells: Cells, model: Denoiser, wanted: np.ndarray | None, *, train: bool, batch: str | None) -> Self:
        """Train `model` on `cells`, or else judge it on them."""
        evidence = model.fit(cells, batch=batch).evidence_ if train else model.assess(cells)
        denoiser = model.prepare(cells, wanted)
        decisions = list(denoiser.decisions)
        if train:
            decisions.append(f"Trained on {len(model.trained_on_):,} of the {cells.n_cells:,} cells.")
        elif evidence.summary() == model.evidence_.summary():
            decisions.append(
                "Too few of these cells are new to the model to judge it afresh: the evidence is from its training."
            )
        if not denoiser.umis:
            decisions.append(
                "The values are not UMI counts: each cell's median detected value was taken for one molecule."
            )
        if kept := int((denoiser.targets[denoiser.columns] < 0).sum()):
            decisions.append(f"{kept:,} genes are not in the model, and keep their observed counts.")
        warnings = [*denoiser.warnings, *([] if evidence.helps else [evidence.verdict])]
        return cls(cells, model, denoiser, evidence, decisions, warnings)

    def gene_table(self, key: str) -> pd.DataFrame:
        """Whether the layer holds denoised values of each gene, and the gene's evidence."""
        table = self.evidence.genes.astype(np.float32).add_prefix(f"{key}_")
        table.insert(0, key, (self.denoiser.targets >= 0) & np.isin(np.arange(len(table)), self.denoiser.columns))
        return table

    def slots(self, embedding: np.ndarray, key: str) -> dict[str, Any]:
        """The `var`, `obsm` and `uns` that go with the layer."""
        described = self.model.describe()
        params = {name: described[name] for name in ("method", "seed", "cells")} | described["settings"]
        params = {name: list(value) if isinstance(value, tuple) else value for name, value in params.items()}
        uns = {
            "params": params | {"batch": self.model.batch_ or "", "version": __version__},
            "cells": len(embedding),
            "evidence": self.evidence.summary(),
            "curves": {name: column.to_numpy() for name, column in self.evidence.curves.items()},
        }
        obsm = {f"X_{key}": embedding if embedding.shape[1] else None}
        return {"var": self.gene_table(key), "obsm": obsm, "uns": {key: uns}}
