"""Build src/denota/cells/genes/ortholog_table.parquet: the human orthologs of rat, macaque, pig and zebrafish genes.

    micromamba create --prefix sources --channel conda-forge --no-deps r-babelgene=22.9
    Rscript -e 'lazyLoad("sources/lib/R/library/babelgene/R/sysdata"); write.csv(orthologs_df, "sources/hcop.csv")'
    python scripts/build_ortholog_table.py sources/hcop.csv

A row is one gene: `species`, `name` (upper case, a hyphen for each dot), `gene` (the digits of its Ensembl ID, or 0)
and `human` (those of its human ortholog).
"""

import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

OUTPUT = Path(__file__).parents[1] / "src/denota/cells/genes/ortholog_table.parquet"
CREDIT = "HGNC's Comparison of Orthology Predictions (HCOP), from babelgene 22.9 (MIT, copyright Igor Dolgalev)."
SPECIES = {10116: "rat", 9544: "macaque", 9823: "pig", 7955: "zebrafish"}
LEAST_SUPPORT = 3
"""Databases that agree on a pair. It is babelgene's own default."""
MOST_ORTHOLOGS = 3
"""As in the table of mouse genes: in larger families no member stands for another."""


def best_pairs(pairs: pd.DataFrame) -> pd.DataFrame:
    """For each gene the human one of the same name, or else the one with the most support, unless two tie."""
    namesake = pairs["name"] == pairs["human_symbol"].str.upper()
    pairs = pairs.assign(rank=pairs["support_n"] + 100 * namesake, key=pairs["name"].fillna(pairs["ensembl"]))
    pairs = pairs.sort_values("rank", ascending=False).drop_duplicates(["key", "human"])
    pairs = pairs[pairs["rank"] == pairs.groupby("key")["rank"].transform("max")].drop_duplicates("key", keep=False)
    # A distant paralog has few votes beside the true ortholog. So has a zebrafish's second copy, which ZFIN curates.
    rivals = pairs["support_n"] >= pairs.groupby("human")["support_n"].transform("max") / 2
    pairs = pairs[rivals | pairs["support"].str.contains("ZFIN")]
    return pairs[pairs.groupby("human")["key"].transform("size") <= MOST_ORTHOLOGS]


def digits(ids: pd.Series) -> pd.Series:
    return ids.str.extract(r"^ENS[A-Z]*G(\d{11})$", expand=False).fillna("0").astype("int64")


def main(hcop: Path) -> None:
    pairs = pd.read_csv(hcop, low_memory=False)
    pairs = pairs[pairs["taxon_id"].isin(SPECIES) & (pairs["support_n"] >= LEAST_SUPPORT)]
    pairs = pairs.assign(
        species=pairs["taxon_id"].map(SPECIES),
        name=pairs["symbol"].str.upper().str.replace(".", "-"),
        gene=digits(pairs["ensembl"]),
        human=digits(pairs["human_ensembl"]),
    )
    table = pd.concat(best_pairs(rows) for _, rows in pairs[pairs["human"] > 0].groupby("species"))
    table = table[["species", "name", "gene", "human"]].fillna("").sort_values(["species", "name", "gene"])
    table = table.astype({"gene": "int32", "human": "int32"})
    arrow = pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata({"credit": CREDIT})
    encodings = {"name": "DELTA_BYTE_ARRAY", "gene": "BYTE_STREAM_SPLIT", "human": "BYTE_STREAM_SPLIT"}
    pq.write_table(
        arrow, OUTPUT, compression="zstd", compression_level=15, use_dictionary=["species"], column_encoding=encodings
    )
    print(table["species"].value_counts().to_dict(), f"{OUTPUT.stat().st_size:,} bytes")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
