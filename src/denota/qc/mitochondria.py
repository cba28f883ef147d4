"""Which genes are mitochondrial."""

import re

import numpy as np

from denota.cells.cells import Cells
from denota.cells.genes.table import look_up

# MT-CO1, mt-Co1, the fly's mt:CoI and R's MT.CO1, also after a genome (GRCh38_MT-CO1) or an ID.
_SYMBOL = re.compile(r"(?i)(?:.*[_|])?mt[-.:][a-z]")
_GENES = "ND1 ND2 ND3 ND4 ND4L ND5 ND6 CO1 CO2 CO3 ATP6 ATP8 CYB RNR1 RNR2"


def mitochondrial_genes(cells: Cells) -> np.ndarray:
    """Whether each gene is encoded by the mitochondrial genome, by its symbol or its human or mouse Ensembl ID."""
    names = [str(name) for name in cells.gene_names]
    found = np.array([_SYMBOL.match(name) is not None for name in names])
    if found.any() or not any(name.startswith("ENS") for name in names):
        return found
    symbols = np.array([f"MT-{gene}" for gene in _GENES.split()])
    known = np.concatenate([look_up(symbols, species).gene for species in ("human", "mouse")])
    return np.isin(look_up(np.array([name.partition(".")[0] for name in names]), "human").gene, known[known > 0])
