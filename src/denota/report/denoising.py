"""The figures and the page of `denoise`."""

import numpy as np
import pandas as pd

from denota.denoising.evidence.results import Evidence
from denota.report.charts import Bars, Lines, Scatter
from denota.report.page import Page, Table, counted
from denota.report.plot import Plot

FEWEST_MOLECULES = 20
"""A gene with fewer held-out molecules has a gain that is mostly chance."""
MOST_GENES = 4000


def gain(evidence: Evidence) -> Plot:
    """The denoiser's score on held-out molecules, beside those of the two plain models."""
    table = pd.DataFrame(
        {
            "model": ["Denoised", "Neighbour averaging", "No-structure baseline"],
            "bits": [evidence.bits, evidence.bits_neighbours, evidence.bits_no_structure],
            "error_of_difference": [0, evidence.error_neighbours, evidence.error_no_structure],
        }
    )
    scores, label = table.set_index("model"), "Bits per held-out molecule"
    chart = Bars(scores["bits"].to_frame(label), errors=scores["error_of_difference"].to_frame(label))
    caption = (
        "The log-likelihood of held-out molecules under each model. Higher is better, and 0 is what the mean profile "
        "of all cells scores. The no-structure baseline shrinks each cell's counts towards that profile, and "
        "learns no cell types or states. Lines are standard errors of the difference from the denoiser."
    )
    return Plot("held_out_gain", "Molecular cross-validation", caption, table, chart)


def on_support(evidence: Evidence) -> str:
    seen = (evidence.genes["held_out"] > 0).sum()
    return (
        f"Held-out molecules support the denoised values of {evidence.supported.sum():,} of the "
        f"{counted(seen, 'gene')} that had any. The others are too rare to check, or vary no more than by chance."
    )


def _gene_table(evidence: Evidence) -> pd.DataFrame:
    genes = evidence.genes.assign(supported=evidence.supported.to_numpy())
    return genes.rename_axis("gene").reset_index().fillna({"held_out": 0}).astype({"held_out": int})


def _telling_genes(evidence: Evidence) -> pd.DataFrame:
    genes = _gene_table(evidence)
    return genes[genes["held_out"] >= min(FEWEST_MOLECULES, max(genes["held_out"].max(), 1))]


def gene_gains(evidence: Evidence) -> Plot:
    """Each gene's gain, against its held-out molecules."""
    titles = {
        "held_out": "Held-out molecules of the gene",
        "gain_over_no_structure": "Gain over no structure (bits)",
        "gain_over_neighbours": "Gain over neighbour averaging (bits)",
    }
    telling = _telling_genes(evidence)
    genes = telling.sample(min(len(telling), MOST_GENES), random_state=0)
    kinds = pd.Categorical.from_codes(1 - genes["supported"].astype(int), ["Supported", "Not supported"])
    molecules, *gains = titles.values()
    chart = Scatter(genes.rename(columns=titles), [(molecules, y) for y in gains], kinds, against_zero=True)
    caption = (
        f"The {counted(len(telling), 'gene')} with enough held-out molecules to judge. Above the line, denoising helps."
    )
    if len(genes) < len(telling):
        caption += f" A random {len(genes):,} are drawn."
    return Plot("gene_gains", "Gain for each gene", caption, _gene_table(evidence), chart)


def training_curves(evidence: Evidence) -> Plot:
    curves = evidence.curves.set_index("step").rename_axis("Step").rename(columns=str.capitalize)
    caption = "The network's loss. A validation loss that rises while the training loss falls means overfitting."
    return Plot("training_curves", "Training", caption, evidence.curves, Lines(curves, "Loss"))


def page(evidence: Evidence, method: str) -> Page:
    genes = _telling_genes(evidence)
    # Ranked by the gain alone, the lists would hold only the genes whose gain is least certain.
    weight = genes["gain_over_no_structure"] * np.sqrt(genes["held_out"])
    supported, worst = genes["supported"], weight[weight < 0].nsmallest(10).index
    caption = "Clearest first. Gains are in bits per held-out molecule. Any gene that is not supported needs care."
    parts: list[Plot | Table] = [
        gain(evidence),
        gene_gains(evidence),
        Table("Genes that gain", caption, genes.loc[weight[supported].sort_values(ascending=False).index]),
        Table("Genes that lose most clearly", "With few held-out molecules, a loss can be chance.", genes.loc[worst]),
    ]
    if len(evidence.curves):
        parts.append(training_curves(evidence))
    methods = (
        f"Counts were denoised by the method '{method}'. The result was judged by molecular cross-validation (Batson "
        f"et al. 2019) on {counted(evidence.molecules, 'molecule')} of {counted(evidence.cells, 'cell')} that neither "
        "training nor tuning saw, against neighbour averaging and against a model in which cells share no structure."
    )
    finding = evidence.verdict.removesuffix(evidence.scores).strip()
    return Page("Denoising", [finding, evidence.scores, on_support(evidence)], parts, methods)
