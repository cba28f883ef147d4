"""From the predictions for a query's samples to the tables of an `Annotation`."""

import numpy as np
import pandas as pd

from denota.annotation.prediction import STATUSES, SURE, UNKNOWN, Outcome, Prediction
from denota.annotation.results import Annotation
from denota.annotation.summaries.accuracy import expected_accuracy
from denota.cells.cells import Cells
from denota.cells.genes.matching import GeneMatch


def tabulate(
    parts: list[Outcome],
    samples: dict[str, Cells],
    matches: dict[str, GeneMatch],
    types: list[str],
) -> Annotation:
    prediction = Prediction.join([part.prediction for part in parts])
    first, *others = (cells.obs.index for cells in samples.values())
    table = _cell_table(prediction, types, first.append(others))
    if others:
        sizes = [cells.n_cells for cells in samples.values()]
        table["sample"] = pd.Categorical.from_codes(np.repeat(range(len(sizes)), sizes), list(samples))
    replays = [part.replay for part in parts if part.replay is not None]
    return Annotation(
        table,
        pd.DataFrame(prediction.probabilities, table.index, types, copy=False),
        _gene_table(matches),
        prediction.embedding if prediction.embedding.shape[1] else None,
        expected_accuracy(replays, types) if replays else None,
    )


def _cell_table(prediction: Prediction, types: list[str], barcodes: pd.Index) -> pd.DataFrame:
    """The columns of cells.csv."""
    best, names = prediction.ranking[:, 0], list(dict.fromkeys([*types, UNKNOWN]))
    chances = np.take_along_axis(prediction.probabilities, prediction.ranking, axis=1)
    unknown = prediction.status >= STATUSES.index("novel")
    columns = {
        "label": pd.Categorical.from_codes(np.where(unknown, names.index(UNKNOWN), best), names),
        "best_guess": pd.Categorical.from_codes(best, types),
        "confidence": chances[:, 0],
        "second_guess": pd.Categorical.from_codes(prediction.ranking[:, 1], types),
        "novelty": prediction.novelty,
        "status": pd.Categorical.from_codes(prediction.status, STATUSES),
        "plausible": _plausible(prediction, chances, types),
    }
    return pd.DataFrame(columns, barcodes.rename("barcode"))


def _plausible(prediction: Prediction, chances: np.ndarray, types: list[str]) -> pd.Categorical:
    """For each ambiguous cell, the fewest types whose probabilities add up to `SURE`."""
    ambiguous = prediction.status == STATUSES.index("ambiguous")
    needed = chances[ambiguous].cumsum(axis=1) - chances[ambiguous] < SURE
    # CellTypist's scores need not add up to 1, and a type that scores next to nothing is not plausible.
    needed[:, 2:] &= chances[ambiguous, 2:] > 0.02
    lists, which = np.unique(np.where(needed, prediction.ranking[ambiguous], -1), axis=0, return_inverse=True)
    codes, names = pd.factorize(
        np.array([" | ".join(types[code] for code in row if code >= 0) for row in lists], object)
    )
    listed = np.full(len(ambiguous), -1)
    listed[ambiguous] = codes[which]
    return pd.Categorical.from_codes(listed, names)


def _gene_table(matches: dict[str, GeneMatch]) -> pd.DataFrame:
    """What became of each model gene. With several samples, `missing_in` names those that lack it."""
    table, *others = (match.table for match in matches.values())
    if not others:
        return table
    for other in others:
        table = table.where(table["how"] != "missing", other)
    lacking = ~np.array([match.found for match in matches.values()]).T
    return table.assign(missing_in=[", ".join(np.array(list(matches))[row]) for row in lacking])
