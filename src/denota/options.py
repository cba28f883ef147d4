"""Choices about how a file is read. The command line builds its flags from here, so nothing heavy is imported."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import ClassVar, Literal


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Overrides for what denota would otherwise decide about a data set.

    Parameters
    ----------
    layer
        The matrix to use: X, raw, or the name of a layer or assay.
    scale
        What the values are.
    log_base
        The base of the logarithm of logged values: 2, 10, or 2.718 for the natural one.
    orientation
        What the rows and columns of the file are.
    gene_column
        The column of the gene table that holds the names to match by.
    genome
        The genome to read from a file that holds several.
    orthologs
        A table of genes and their orthologs, for a species other than human, mouse, rat, macaque, pig and zebrafish.
    """

    layer: str | None = None
    scale: Literal["counts", "normalised", "logged"] | None = None
    log_base: float | None = None
    orientation: Literal["cells-by-genes", "genes-by-cells"] | None = None
    gene_column: str | None = None
    genome: str | None = None
    orthologs: Path | None = None
    prefix: ClassVar[str] = ""

    def spell(self, name: str, value: str = "") -> str:
        """An option as the caller would write it, for a message: `layer=`, or `reference.layer='raw'`."""
        return f"`{self.prefix}{name}={repr(value) if value else ''}`"


class ReferenceOptions(ReadOptions):
    """The options of a reference that is read beside a query, which has taken the plain names."""

    prefix = "reference."

    @classmethod
    def of(cls, options: ReadOptions | None) -> "ReferenceOptions":
        return cls(**asdict(options or ReadOptions()))
