"""CellTypist's `.pkl` models, read without running any code from the file."""

import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np

from denota.errors import DenotaError
from denota.io.read_errors import blaming
from denota.model.file import Arrays, SavedModel

MAX_BYTES = 2**30
"""The largest published model has a few tens of megabytes."""


class _Record:
    """Stands in for whatever the pickle asks for, and only keeps what it is given."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Buffer(_Record):
    """An array as pickle protocol 5 stores it."""


_NUMPY = {
    (f"numpy.{core}.{module}", name): record
    for core in ("core", "_core")
    for module, name, record in [
        ("multiarray", "_reconstruct", _Record),
        ("multiarray", "scalar", _Record),
        ("numeric", "_frombuffer", _Buffer),
    ]
}
# Not even numpy is called: its unpickling trusts the file with raw memory.
_ALLOWED = _NUMPY | dict.fromkeys(
    [
        ("numpy", "ndarray"),
        ("numpy", "dtype"),
        ("sklearn.linear_model._logistic", "LogisticRegression"),
        ("sklearn.linear_model._stochastic_gradient", "SGDClassifier"),
        ("sklearn.linear_model._sgd_fast", "Log"),
        ("sklearn._loss._loss", "CyHalfBinomialLoss"),
        ("sklearn._loss._loss", "__pyx_unpickle_CyHalfBinomialLoss"),
        ("_loss", "CyHalfBinomialLoss"),
        ("_loss", "__pyx_unpickle_CyHalfBinomialLoss"),
        ("sklearn.preprocessing._data", "StandardScaler"),
    ],
    _Record,
)


class _Unpickler(pickle.Unpickler):
    path: Path

    def find_class(self, module: str, name: str) -> type:
        if (module, name) not in _ALLOWED:
            raise DenotaError(
                f"{self.path} is refused: it is a pickle that names {module}.{name}, which no CellTypist model does. "
                "Nothing in it was run."
            )
        # A class of its own, as a pickle can set attributes on whatever it is handed.
        return type(name, (_ALLOWED[module, name],), {})


def read_celltypist(path: Path) -> SavedModel:
    """A CellTypist model, in the schema of denota's own."""
    if path.stat().st_size > MAX_BYTES:
        raise DenotaError(f"{path} is past the limit of {MAX_BYTES:,} bytes for a CellTypist model.")
    misplaced = (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
    )  # a pickle can put anything anywhere
    with blaming(path, "as a CellTypist model", misplaced), path.open("rb") as file:
        unpickler = _Unpickler(file)
        unpickler.path = path
        contents = unpickler.load()
        if not isinstance(contents, dict) or not {"Model", "Scaler_"} <= contents.keys():
            raise DenotaError(f"{path} is a pickle, but not a CellTypist model: it has no Model and Scaler_.")
        model, scaler = contents["Model"].state, contents["Scaler_"].state
        genes, types = ([str(name) for name in _array(model[key])] for key in ("features", "classes_"))
        arrays = _arrays(model, scaler, len(types), len(genes))
        described = {str(key): _text(value) for key, value in contents.get("description", {}).items()}
    provenance = {"trained_by": "CellTypist", "file": path.name, **described}
    state = {"genes": genes, "types": types, "provenance": provenance}
    return SavedModel("annotator", "celltypist", {}, 0, arrays, state)


def _arrays(model: dict[str, Any], scaler: dict[str, Any], n_types: int, n_genes: int) -> Arrays:
    weights, bias = _array(model["coef_"]), _array(model["intercept_"])
    if n_types == 2 and len(weights) == 1:
        weights, bias = np.vstack([-weights, weights]), np.r_[-bias, bias]
    mean = _array(scaler["mean_"]) if scaler.get("with_mean", True) else np.zeros(n_genes)
    arrays = {"weights": weights.T, "bias": bias, "mean": mean, "sd": _array(scaler["scale_"])}
    arrays = {name: np.array(array, np.float64, order="C") for name, array in arrays.items()}
    if [array.shape for array in arrays.values()] != [(n_genes, n_types), (n_types,), (n_genes,), (n_genes,)]:
        raise ValueError("its weights do not fit its genes and types")
    if not all(np.isfinite(array).all() for array in arrays.values()) or (arrays["sd"] <= 0).any():
        raise ValueError("its weights are not all finite")
    return arrays


def _array(record: Any) -> np.ndarray:
    if isinstance(record, list):
        return np.array([_text(value) for value in record], object)
    if isinstance(record, _Buffer):
        data, dtype, shape, order = record.arguments
    else:
        _, shape, dtype, by_column, data = record.state
        order = "F" if by_column else "C"
    return _array(data) if isinstance(data, list) else np.frombuffer(data, _dtype(dtype)).reshape(shape, order=order)


def _dtype(record: _Record) -> np.dtype:
    code = record.arguments[0]
    if not re.fullmatch(r"[fiubU]\d+", code):
        raise ValueError(f"it holds an array of type {code!r}")
    return np.dtype(code).newbyteorder(record.state[1])


def _text(value: Any) -> str:
    if isinstance(value, _Record):  # a numpy scalar
        dtype, data = value.arguments
        value = np.frombuffer(data, _dtype(dtype))[0]
    if not isinstance(value, str | int | float | np.generic | None):
        raise ValueError(f"it holds a {type(value).__name__} in place of a name")
    return str(value)
