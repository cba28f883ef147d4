import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.manifold import trustworthiness

from denota.analysis import layouts
from denota.analysis.neighbours import nearest


def islands(cells, shares):
    rng = np.random.default_rng(0)
    groups = rng.choice(len(shares), cells, p=shares)
    return (rng.normal(0, 3, (len(shares), 12))[groups] + rng.normal(size=(cells, 12))).astype(np.float32), groups


def purity(places, groups):
    return groups[nearest(places, 5)[1]] == groups[:, None]


@pytest.mark.parametrize("layout", ["umap", "tsne"])
def test_a_layout_keeps_types_apart(layout):
    points, groups = islands(200, [0.5, 0.3, 0.2])
    assert purity(layouts.lay_out(points, layout, 0)[1], groups).mean() > 0.99


def test_umap_unrolls_a_sheet_and_repeats_with_its_seed():
    along, across = np.random.default_rng(0).uniform(0, 1, (2, 600))
    points = np.column_stack([np.cos(5 * along), np.sin(5 * along), 2 * across])
    places = layouts.umap(points, 0)
    assert trustworthiness(points, places) > 0.99 > trustworthiness(points, layouts.pca(points, 0))
    np.testing.assert_array_equal(places, layouts.umap(points, 0))


@pytest.mark.parametrize(("cells", "count"), [(3, 5), (37, 20), (1500, 14)])
def test_neighbours_are_those_of_a_full_search(cells, count):
    points = islands(cells, [0.5, 0.5])[0] + 1000
    for queries, full in [(None, cdist(points, points)), (points[:9] + 0.3, cdist(points[:9] + 0.3, points))]:
        distances, found = nearest(points, count, queries)
        np.testing.assert_allclose(distances, np.sort(full)[:, queries is None :][:, :count], rtol=1e-3)
        np.testing.assert_allclose(distances, np.take_along_axis(full, found, axis=1), rtol=1e-3)
