"""`Job`: one data set on its way to being denoised, for the command and the in-place function alike."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from denota.denoising.block_denoiser import BlockDenoiser
from denota.denoising.denoiser import Denoiser
from denota.denoising.evidence.results import Evidence, on_unsupported
from denota.denoising.inputs.cell_calling import CalledCells
from denota.version import __version__


@dataclass(frozen=True, eq=False)
class Job:
    called: CalledCells
    model: Denoiser
    denoiser: BlockDenoiser
    evidence: Evidence
    decisions: list[str]
    warnings: list[str]

    @classmethod
    def start(cls, called: CalledCells, model: Denoiser, wanted: np.ndarray | None, *, train: bool) -> Self:
        """Train `model` on the cells, or else judge it on them."""
        denoiser, cells = (model.fit(called) if train else model).prepare(called, wanted), called.cells
        evidence = model.evidence_ if train else model.assess_prepared(cells, denoiser)
        decisions = list(denoiser.decisions)
        if train:
            decisions.append(f"Trained on {len(model.trained_on_):,} of the {cells.n_cells:,} cells.")
        elif evidence.summary() == model.evidence_.summary():
            decisions.append(
                "Too few of these cells are new to the model to test it again, so the cross-validation scores are "
                "those from its training."
            )
        if not denoiser.umis:
            decisions.append(
                "The values are not UMI counts: each cell's median detected value was taken for one molecule."
            )
        if kept := int((denoiser.targets[denoiser.columns] < 0).sum()):
            decisions.append(f"{kept:,} genes are not in the model, and keep their observed counts.")
        if not called.is_filtered:
            decisions.append("Empty droplets were left out of training, and get no denoised values.")
        warnings = [*denoiser.warnings, *([] if evidence.helps else [evidence.verdict])]
        if wanted is not None and evidence.helps:
            warnings += on_unsupported(cells.gene_names[wanted][~evidence.supported.to_numpy()[wanted]])
        return cls(called, model, denoiser, evidence, decisions, warnings)

    def gene_table(self, key: str) -> pd.DataFrame:
        """Whether the layer holds denoised values of each gene, and the gene's evidence."""
        table = self.evidence.genes.astype(np.float32).add_prefix(f"{key}_")
        table.insert(0, key, (self.denoiser.targets >= 0) & np.isin(np.arange(len(table)), self.denoiser.columns))
        table.insert(1, f"{key}_supported", table[key].to_numpy() & self.evidence.supported.to_numpy())
        return table

    def slots(self, embedding: np.ndarray, key: str) -> dict[str, Any]:
        """The `obs`, `var`, `obsm` and `uns` that go with the layer, given the cells' `embedding`."""
        called = self.called
        described = self.model.describe()
        params = {name: described[name] for name in ("method", "seed", "cells", "remove_ambient")} | described[
            "settings"
        ]
        params = {name: list(value) if isinstance(value, tuple) else value for name, value in params.items()}
        uns = {
            "params": params | {"batch": described["batch"] or "", "version": __version__},
            "cells": called.barcodes.n_cells,
            "evidence": self.evidence.summary(),
            "curves": {name: column.to_numpy() for name, column in self.evidence.curves.items()},
        }
        obs = called.barcodes.obs[list(called.sheet_columns)]
        if not called.is_filtered:
            obs = obs.assign(**{f"{key}_empty": called.droplets.empty})
        return {
            "obs": obs if obs.shape[1] else None,
            "var": self.gene_table(key),
            "obsm": {f"X_{key}": called.over_barcodes(embedding) if embedding.shape[1] else None},
            "uns": {key: uns},
        }
