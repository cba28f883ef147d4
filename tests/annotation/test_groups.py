import numpy as np
import pandas as pd

from denota.annotation.summaries.groups import composition


def warnings_for(statuses, size):
    cells = pd.DataFrame({"label": pd.Categorical(["B"] * len(statuses)), "confidence": 1.0, "status": statuses})
    return composition(cells, pd.Categorical(np.arange(len(statuses)) // size), [])[1]


def test_only_a_real_gap_in_doubtful_cells_makes_a_group_worse():
    assert len(warnings_for(["ok"] * 100 + ["ambiguous", "ok"] * 50, 100)) == 1
    assert not warnings_for(["ok"] * 100 + ["atypical"] * 100, 100)
    assert not warnings_for(np.random.default_rng(0).choice(["ok", "ok", "ambiguous"], 800), 40)


def test_a_run_without_counts_is_named_as_one():
    (warning,) = warnings_for(["ok"] * 100 + ["low_counts"] * 100, 100)
    assert "too few counts to annotate in '1' (100%) than in '0' (0%)" in warning
