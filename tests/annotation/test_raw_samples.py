"""A study in which some samples come with their empty droplets."""

import numpy as np
from droplets import soup, stacked, tissue

from denota import Annotator


def test_empty_droplets_take_no_part_in_composition_or_warnings():
    model = Annotator().fit(tissue(240), "cell_type")
    filtered, cells = tissue(120, seed=1), tissue(120, seed=2)
    raw = stacked(cells, cell=cells.X, empty=soup(cells, np.full(900, 30)))

    result = model.annotate({"filtered": filtered, "raw": raw})

    assert (result.cells["status"] == "low_counts").sum() == 900
    assert result.composition["fraction"].tolist() == [0.25] * 8
    assert result.warnings == []
