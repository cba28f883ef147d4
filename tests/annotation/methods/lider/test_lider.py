import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from quick import QUICK
from simulated import simulate

from denota import Annotator

pytestmark = pytest.mark.filterwarnings("ignore::denota.DenotaWarning")


def test_a_known_query_is_scaled_with_the_reference_and_its_labels_are_unseen():
    reference, query = simulate(60), simulate(40, depth=400, seed=1)

    def fitted(query, **settings):
        return Annotator("lider", **QUICK["lider"], **settings).fit(reference, "cell_type", query=query)

    model = fitted(query[:, ::-1].copy())
    counts = np.vstack([reference.X.toarray(), query.X.toarray()])
    logged = np.log1p(counts / counts.sum(axis=1, keepdims=True) * 10_000)
    assert_allclose(model.arrays_["mean"], logged.mean(axis=0)[counts.any(axis=0)], atol=1e-4)
    query.obs["cell_type"] = "other"
    assert_array_equal(fitted(query).predict_proba(query), model.predict_proba(query))
    assert_array_equal(fitted(query, query_cells=0).predict_proba(query), fitted(None).predict_proba(query))
