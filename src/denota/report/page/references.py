"""The works that methods paragraphs cite."""

import re
from collections.abc import Sequence

REFERENCES = {
    ("Batson", 2019): (
        "Batson J, Royer L, Webber J (2019). Molecular cross-validation for single-cell RNA-seq. bioRxiv 786269."
    ),
    ("Benjamini", 1995): (
        "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate. J R Stat Soc B 57:289-300."
    ),
    ("Domínguez Conde", 2022): (
        "Domínguez Conde C et al. (2022). Cross-tissue immune cell analysis reveals tissue-specific features in "
        "humans. Science 376:eabl5197."
    ),
    ("Haghverdi", 2018): (
        "Haghverdi L, Lun ATL, Morgan MD, Marioni JC (2018). Batch effects in single-cell RNA-sequencing data are "
        "corrected by matching mutual nearest neighbors. Nat Biotechnol 36:421-427."
    ),
    ("Law", 2014): (
        "Law CW, Chen Y, Shi W, Smyth GK (2014). voom: precision weights unlock linear model analysis tools for "
        "RNA-seq read counts. Genome Biol 15:R29."
    ),
    ("Lun", 2019): (
        "Lun ATL et al. (2019). EmptyDrops: distinguishing cells from empty droplets in droplet-based single-cell RNA "
        "sequencing data. Genome Biol 20:63."
    ),
    ("McInnes", 2018): (
        "McInnes L, Healy J, Melville J (2018). UMAP: uniform manifold approximation and projection for dimension "
        "reduction. arXiv:1802.03426."
    ),
    ("McNemar", 1947): (
        "McNemar Q (1947). Note on the sampling error of the difference between correlated proportions or "
        "percentages. Psychometrika 12:153-157."
    ),
    ("Phipson", 2022): (
        "Phipson B et al. (2022). propeller: testing for differences in cell type proportions in single cell data. "
        "Bioinformatics 38:4720-4726."
    ),
    ("Robinson", 2010): (
        "Robinson MD, Oshlack A (2010). A scaling normalization method for differential expression analysis of "
        "RNA-seq data. Genome Biol 11:R25."
    ),
    ("Smyth", 2004): (
        "Smyth GK (2004). Linear models and empirical Bayes methods for assessing differential expression in "
        "microarray experiments. Stat Appl Genet Mol Biol 3:3."
    ),
    ("Tang", 2023): (
        "Tang Y, Li X, Shi M (2023). LIDER: cell embedding based deep neural network classifier for supervised cell "
        "type identification. PeerJ 11:e15862."
    ),
    ("Traag", 2019): (
        "Traag VA, Waltman L, van Eck NJ (2019). From Louvain to Leiden: guaranteeing well-connected communities. "
        "Sci Rep 9:5233."
    ),
    ("Wolock", 2019): (
        "Wolock SL, Lopez R, Klein AM (2019). Scrublet: computational identification of cell doublets in single-cell "
        "transcriptomic data. Cell Syst 8:281-291."
    ),
    ("Young", 2020): (
        "Young MD, Behjati S (2020). SoupX removes ambient RNA contamination from droplet-based single-cell RNA "
        "sequencing data. GigaScience 9:giaa151."
    ),
}


def cited(text: str, given: Sequence[str]) -> list[str]:
    """The references that `text` mentions by first author and year, unless they are among those `given`."""
    return [
        reference
        for (author, year), reference in REFERENCES.items()
        if re.search(rf"\b{author}\b\D{{1,20}}{year}", text)
        and not any(other.startswith(author) and str(year) in other for other in given)
    ]
