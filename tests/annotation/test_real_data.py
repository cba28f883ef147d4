"""Accuracy on the bundled pancreas of Baron et al. 2016, against its authors' labels."""

from importlib.resources import files

import denota
from denota.annotation import metrics


def test_one_donor_names_the_cells_of_three_others():
    cells = denota.read(str(files("denota") / "data" / "baron_pancreas.h5ad"))
    reference, query = cells[cells.obs["donor"] == "human1"].copy(), cells[cells.obs["donor"] != "human1"].copy()
    truth = query.obs.pop("cell_type").astype(str)
    table = denota.Annotator().fit(reference, "cell_type").annotate(query).cells
    confusion = metrics.confusion(truth, table["best_guess"])
    assert metrics.accuracy(confusion) > 0.95
    learnable = reference.obs["cell_type"].value_counts().loc[lambda cells: cells > 1].index
    assert metrics.per_type(confusion)["f1"].reindex(learnable).mean() > 0.85
    assert (table["label"].astype(str) == truth).mean() > 0.94
