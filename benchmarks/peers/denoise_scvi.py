"""scVI's training time: `python denoise_scvi.py COUNTS.h5ad EPOCHS`.

It trains the default model for a few epochs, and prints the seconds that each took after the first, then the number of
epochs that scVI would choose for these cells.
"""

import sys
import time

import anndata
import scvi
from lightning.pytorch import Callback
from scvi.model._utils import get_max_epochs_heuristic


class Clock(Callback):
    def __init__(self) -> None:
        self.marks = []

    def on_train_epoch_end(self, *_) -> None:
        self.marks.append(time.perf_counter())


adata, clock = anndata.read_h5ad(sys.argv[1]), Clock()
scvi.model.SCVI.setup_anndata(adata)
scvi.model.SCVI(adata).train(int(sys.argv[2]), callbacks=[clock], enable_progress_bar=False)
print((clock.marks[-1] - clock.marks[0]) / (len(clock.marks) - 1), get_max_epochs_heuristic(adata.n_obs))
