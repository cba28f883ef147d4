"""Build src/denota/annotation/types/cell_ontology.tsv.gz from the Cell Ontology (CC BY 4.0).

    pip install --no-deps --target sources cellxgene-ontology-guide==1.11.1
    python scripts/build_cell_ontology.py sources

A row is a term: its ID, name, parents and exact synonyms. An obsolete term has no name, and its successor as parent.
"""

import gzip
import json
import re
import sys
from pathlib import Path

import pyarrow as pa

RELEASE = "v2026-03-26"
OUTPUT = Path(__file__).parents[1] / "src/denota/annotation/types/cell_ontology.tsv.gz"
CREDIT = f"# The Cell Ontology {RELEASE} (CC BY 4.0), as parsed by cellxgene-ontology-guide 1.11.1 (MIT)."
MISLEADING = re.compile(r"[A-Z]\d+|DC[12]|type [12] DC")
"""One study's cluster numbers, and names that now mean other cells: the ontology's DC2 is the plasmacytoid cell."""


def main(sources: Path) -> None:
    path = sources / f"cellxgene_ontology_guide/data/CL-ontology-{RELEASE}.json.zst"
    terms, lines = json.loads(pa.input_stream(path, compression="zstd").read()), [CREDIT]
    for term, entry in sorted(terms.items()):
        if not entry["deprecated"]:
            parents = [other for other, distance in entry["ancestors"].items() if distance == 1 and other in terms]
            synonyms = [name for name in entry.get("synonyms", []) if not MISLEADING.fullmatch(name)]
            lines.append("\t".join([term, entry["label"], " ".join(sorted(parents)), *synonyms]))
        elif entry.get("replaced_by") in terms:
            lines.append("\t".join([term, "", entry["replaced_by"]]))
    OUTPUT.write_bytes(gzip.compress("\n".join(lines).encode(), mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
