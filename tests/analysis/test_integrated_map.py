import numpy as np
import pandas as pd
import pytest
from simulated import simulate

from denota.analysis import integrated_map
from denota.analysis.neighbours import nearest
from denota.annotation.results import Annotation
from denota.io.reading import open_cells


def annotated(data, samples):
    """With an embedding that knows the types and nothing finer."""
    types = data.obs["cell_type"]
    cells = pd.DataFrame({"label": types, "best_guess": types, "status": "ok", "sample": samples})
    noise = np.random.default_rng(0).normal(0, 0.1, (len(cells), 4))
    return Annotation(cells, None, pd.DataFrame(), (np.eye(4)[types.cat.codes] + noise).astype(np.float32))


@pytest.mark.parametrize(("n_samples", "landmarks"), [(2, 20_000), (2, 500), (30, 20_000)])
def test_samples_mix_and_a_state_that_the_model_cannot_see_stays_apart(n_samples, landmarks, monkeypatch):
    monkeypatch.setattr(integrated_map, "MOST_LANDMARKS", landmarks)
    data, rng = simulate(1200), np.random.default_rng(1)
    samples = rng.integers(n_samples, size=1200)
    is_second, is_state = samples % 2 == 1, (data.obs["cell_type"] == "type 0").to_numpy() & (rng.random(1200) < 0.3)
    counts = data.X.toarray()
    counts[is_second, 100:130] *= 3
    counts[is_state, 200:215] *= 6
    data.X = counts
    near = nearest(integrated_map.map_every_cell(annotated(data, samples), open_cells(data), 0), 10)[1]
    assert (is_second[near] != is_second[:, None]).mean() > 0.4
    assert is_state[near][is_state].mean() > 0.95


@pytest.mark.parametrize("cells", [1, 12, 60])
def test_identical_cells_get_finite_places(cells, monkeypatch):
    monkeypatch.setattr(integrated_map, "MOST_LANDMARKS", 30)
    data = simulate(cells, types=1)
    data.X = data.X[np.zeros(cells, int)]
    result = annotated(data, np.arange(cells) % 2)
    result.embedding[:] = 1
    assert np.isfinite(integrated_map.map_every_cell(result, open_cells(data), 0)).all()


@pytest.mark.parametrize("cells", [1, 120])
def test_the_empty_droplets_of_a_raw_matrix_do_not_move_its_cells(cells):
    data, samples = simulate(300), np.arange(300) // 150  # the second sample is all droplets
    raw = annotated(data, samples)
    raw.cells["status"] = np.where(np.arange(300) < cells, "ok", "low_counts")
    places = integrated_map.map_every_cell(raw, open_cells(data), 0)
    assert np.isfinite(places).all()
    data.X = data.X[np.r_[:cells, [299] * (300 - cells)]]
    assert np.allclose(integrated_map.map_every_cell(raw, open_cells(data), 0)[:cells], places[:cells])
