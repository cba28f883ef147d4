import threading

import pytest
import torch
from numpy.testing import assert_array_equal
from simulated import simulate
from threadpoolctl import threadpool_limits

import denota
from denota.threads import own_threads, side_by_side


@pytest.fixture
def two_cores():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    with threadpool_limits(2, "blas"):
        yield
    torch.set_num_threads(before)


def test_work_is_shared_out_inside_and_the_counts_come_back(two_cores):
    meeting = threading.Barrier(2, timeout=30)

    def work(_):
        meeting.wait()
        return torch.get_num_threads()

    with own_threads(), own_threads() as count:
        assert (count, side_by_side(work, range(2))) == (2, [1, 1])
    assert torch.get_num_threads() == 2
    assert side_by_side(lambda _: threading.get_ident(), range(2)) == [threading.get_ident()] * 2


def test_results_do_not_depend_on_the_number_of_cores(request):
    def results():
        adata = simulate()
        model = denota.Annotator().fit(adata, "cell_type")
        return denota.Denoiser().fit(adata).transform(adata), model.predict_proba(adata)

    alone = results()
    request.getfixturevalue("two_cores")
    for first, second in zip(alone, results(), strict=True):
        assert_array_equal(first, second)
