import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from denota import DenotaError
from denota.annotation.methods.lider import checkpoints
from denota.annotation.methods.lider import stacked_autoencoder as stacked
from denota.annotation.methods.lider.checkpoints import Checkpoint
from denota.annotation.methods.lider.stacked_autoencoder import Schedule, StackedAutoencoder
from denota.model.runtime import Runtime
from denota.nn.corruptions import Dropout
from denota.nn.dense import Minibatches, dense_layers, perceptron
from denota.nn.optimisers import AdamW, TorchOptimiser, keras_rmsprop
from denota.nn.training import train

CPU = Runtime(device_name="cpu")
SMALL = {"layers": (24, 16, 32, 8), "pretrain_epochs": 3, "finetune_epochs": 4, "batch_size": 32, "bfloat16": False}


@pytest.fixture(scope="module")
def values():
    """96 rows of rank three, within the range of tanh."""
    generator = CPU.generator()
    return (torch.randn(96, 3, generator=generator) @ torch.randn(3, 30, generator=generator) / 2).tanh()


def fitted(values, checkpoint=None, runtime=CPU, features=None, **changes):
    model = StackedAutoencoder(30, Schedule(**SMALL | changes), runtime, Checkpoint(checkpoint, "run"))
    model.fit(features or values.__getitem__, len(values))
    return model


def test_the_adamw_of_the_default_methods_takes_the_steps_of_torchs(values):
    def trained(optimiser):
        network = perceptron(dense_layers([30, 12, 30], CPU.generator()), torch.nn.Tanh())

        def loss(step):
            return functional.mse_loss(network(values), values)

        train(optimiser(network.parameters()), loss, steps=20, rate=lambda step: 0.05 / (1 + step), runtime=CPU)
        return network.state_dict()

    theirs = trained(lambda weights: TorchOptimiser(torch.optim.AdamW(weights, weight_decay=0.1)))
    assert_close(trained(lambda weights: AdamW(weights, weight_decay=0.1)), theirs)


def test_training_leaves_the_global_generator_alone(values):
    before = torch.get_rng_state()
    fitted(values, bfloat16=True)
    assert torch.get_rng_state().equal(before)


def test_rmsprop_takes_the_first_step_of_its_formula():
    weight = torch.zeros(2)
    keras_rmsprop([weight]).step([torch.tensor([3.0, -0.5])], 0.01)
    assert_close(weight, torch.tensor([-0.01, 0.01]) / 0.1**0.5)


def test_dropout_zeroes_its_share_and_keeps_the_mean():
    dropped = Dropout(0.2, CPU.generator())(torch.ones(999, 201))
    assert (dropped == 0).float().mean().item() == pytest.approx(0.2, abs=0.005)
    assert dropped.unique().tolist() == [0, 1.25]
    assert (dropped == 0).float().mean(dim=0).std() < 0.02
    assert Dropout(0.2, CPU.generator()).eval()(torch.ones(999, 201)).all()


def test_each_epoch_holds_every_row_once_in_a_new_order():
    batches = Minibatches(10, 4, CPU.generator())
    first, second = (torch.cat([batches(step) for step in range(start, start + 3)]).tolist() for start in (0, 3))
    assert sorted(first) == sorted(second) == list(range(10))
    assert first != second


def test_default_rates_are_the_published_ones():
    schedule = Schedule()
    assert [schedule.pretrain_rate_at(epoch) for epoch in (0, 66, 67, 133, 134, 199)] == pytest.approx(
        [0.1, 0.1, 0.01, 0.01, 0.001, 0.001]
    )
    assert [schedule.finetune_rate_at(epoch) for epoch in (0, 79, 80, 399)] == pytest.approx([0.1, 0.1, 0.01, 1e-5])


def test_each_phase_lowers_the_reconstruction_error(values):
    models = [fitted(values, pretrain_epochs=pre, finetune_epochs=fine) for pre, fine in [(0, 0), (60, 0), (60, 60)]]
    with torch.no_grad():
        errors = [functional.mse_loss(model.network(values), values) for model in models]
    assert errors[1] < 0.8 * errors[0]
    assert errors[2] < 0.2 * errors[0]


@pytest.mark.parametrize("saves", [2, 3, 8, 14])
def test_a_resumed_run_ends_where_an_unbroken_one_does(values, tmp_path, monkeypatch, saves):
    path, save, epochs = tmp_path / "state", Checkpoint.save, []

    def save_then_stop(self, stage, epoch, **tensors):
        save(self, stage, epoch, **tensors)
        epochs.append((stage, epoch))
        if len(epochs) == saves:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(Checkpoint, "save", save_then_stop)
    with pytest.raises(KeyboardInterrupt):
        fitted(values, path)
    assert_close(fitted(values, path).weights, fitted(values).weights, atol=0, rtol=0)
    assert len(epochs) == len(set(epochs)) == 4 * 3 + 4


def test_a_file_that_is_not_this_runs_checkpoint_is_refused_and_kept(tmp_path):
    (tmp_path / "notes").write_text("mine")
    Checkpoint(tmp_path / "other", "other run").save(0, 1, weights=[torch.ones(1)])
    for name in ("notes", "other"):
        with pytest.raises(DenotaError, match="choose another path"):
            Checkpoint(tmp_path / name, "run")
    assert (tmp_path / "notes").read_text() == "mine"


def test_a_large_batch_does_not_wreck_training_on_few_features():
    values = torch.randn(256, 30, generator=CPU.generator())
    model = fitted(values, layers=(256, 256), batch_size=256, pretrain_epochs=30, finetune_epochs=60)
    with torch.no_grad():
        assert functional.mse_loss(model.network(values), values) < 0.4
    assert [stacked.rate_boost(256, genes) for genes in (30, 500, 1000, 20_000)] == [1, 4, 8, 8]


def test_divergence_is_an_error(values):
    with pytest.raises(DenotaError, match="diverged"):
        fitted(values, pretrain_rates=(1e30,))


def test_one_bar_covers_all_stages(values, monkeypatch):
    seen, at_each_batch = [], []

    def track(items, description, *, total, done, show):
        for item in items:
            seen.append(item)
            yield item

    def features(rows):
        at_each_batch.append(len(seen))
        return values[rows]

    monkeypatch.setattr(stacked, "track", track)
    fitted(values, features=features)
    assert len(seen) == stacked.TICKS
    # An epoch of fine-tuning costs as much as an epoch of each layer, so it starts after 3 of 7 parts.
    assert np.array(at_each_batch[-12:]) / stacked.TICKS == pytest.approx((3 + np.arange(12) / 3) / 7, abs=1e-3)
