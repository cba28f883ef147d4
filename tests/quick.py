"""Settings with which each annotation method trains on simulated cells in a fraction of a second."""

_CLASSIFIER = {"classifier_layers": (32, 16), "classifier_steps": 150, "classifier_rate": 0.02}

QUICK = {
    "denota": {},
    "lider": {"layers": (8,), "pretrain_epochs": 100, "pretrain_rates": (1.0,), "finetune_epochs": 10, **_CLASSIFIER},
    "logistic": {},
    "pca-mlp": {"components": 10, **_CLASSIFIER},
    "actinn": {"epochs": 40, "rate": 1e-3},
    "singlecellnet": {"trees": 60},
    "moana": {},
}
