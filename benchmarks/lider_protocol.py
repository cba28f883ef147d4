"""What in the authors' protocol moves LIDER's accuracy: the cells that the autoencoder sees, and the input's unit.

    python benchmarks/lider_protocol.py --data ../shared/data tasic_interneurons --test-cells scaler autoencoder

Fold 0 is tested. The epochs at a hundredth of the first rate or less are left out, which halves the time.
"""

import argparse
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from suite import load

from denota.annotation.methods.expression import log_expression
from denota.annotation.methods.lider.checkpoints import Checkpoint
from denota.annotation.methods.lider.classifier import fit_classifier
from denota.annotation.methods.lider.method import Settings
from denota.annotation.methods.lider.stacked_autoencoder import StackedAutoencoder, coder
from denota.model.runtime import Runtime
from denota.nn.dense import load_layers, perceptron

SHORT = Settings(pretrain_epochs=134, pretrain_rates=(0.1, 0.01), finetune_epochs=160)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--test-cells", nargs="*", choices=["scaler", "autoencoder"], default=[], help="what sees them")
    parser.add_argument("--unit", choices=["log", "stored"], default="log", help="what is z-scored")
    arguments = parser.parse_args()
    adata, runtime = load(arguments.data, arguments.name), Runtime(device_name="cpu")
    types, labels = np.unique(adata.obs["cell_type"].to_numpy(str), return_inverse=True)
    test = adata.obs["fold"].to_numpy() == 0
    scaled, seen = (~test | (part in arguments.test_cells) for part in ("scaler", "autoencoder"))
    counts = csr_matrix(adata.X, dtype=np.float32)
    counts = counts[:, counts[scaled].getnnz(axis=0) > 0]
    values = (log_expression(counts) if arguments.unit == "log" else counts).toarray()
    values = torch.tensor(StandardScaler().fit(values[scaled]).transform(values))

    autoencoder = StackedAutoencoder(values.shape[1], SHORT, runtime, Checkpoint(None, ""))
    autoencoder.fit(values[seen].__getitem__, int(seen.sum()))
    with torch.no_grad():
        codes = coder(autoencoder.encoder)(values)
        errors = ((autoencoder.network(values) - values) ** 2).mean(dim=1).numpy()
    arrays = fit_classifier(codes[~test], SimpleNamespace(types=types, codes=labels[~test]), SHORT, runtime)
    classifier = perceptron(load_layers("classifier", arrays, runtime.device), torch.nn.Sigmoid())
    right = classifier(codes).argmax(dim=1).numpy() == labels
    linear = [
        LogisticRegression(max_iter=300).fit(features[~test], labels[~test]).score(features[test], labels[test])
        for features in (codes.numpy(), values.numpy())
    ]
    print(
        f"{arguments.name}, {arguments.test_cells}, {arguments.unit}: accuracy {right[test].mean():.3f} "
        f"({right[~test].mean():.3f} on training cells); logistic regression on the code {linear[0]:.3f}, on the "
        f"input {linear[1]:.3f}; reconstruction error {errors[test].mean():.2f} ({errors[~test].mean():.2f}); "
        f"{time.process_time():.0f} s"
    )


if __name__ == "__main__":
    main()
