"""Which of a Seurat object's assays holds the original RNA counts."""

import re
from collections.abc import Collection

from denota.errors import listing
from denota.options import ReadOptions

# What Seurat's own loaders call it, the usual one first. Visium HD's bins have their size after the name.
_RNA = re.compile(r"(?i)(RNA|GEX)|(originalexp)|(Spatial|Xenium|Nanostring|Vizgen|Spatial\.Polygons)|(Spatial\.008um)")
_DERIVED = re.compile(r"(?i)SCT|integrated|sketch|refAssay|MAGIC|alra|imputed|corrected|decontX|soupx|activity")
_NOT_RNA = re.compile(r"(?i)ADT|HTO|CITE|protein|antibod|ATAC|peaks|chromvar|prediction|control|blank|negprobe|false")


def rna_assay(assays: Collection[str], active: list[str]) -> str:
    """The assay that was loaded, whichever is the default: those made from it, such as SCT, hold corrected counts."""

    def rank(name: str) -> tuple[int, bool, bool, bool]:
        usual = _RNA.fullmatch(name)
        order = usual.lastindex or 0 if usual else _RNA.groups + 1
        return order, bool(_NOT_RNA.search(name)), bool(_DERIVED.search(name)), name not in active

    return min(assays, key=rank)


def assay_decision(chosen: str, assays: Collection[str], options: ReadOptions) -> tuple[str, ...]:
    others = [name for name in assays if name != chosen]
    line = f"reading the assay {chosen}, and setting aside {listing(others, 10)} ({options.spell('layer')})."
    return (line,) if others else ()
