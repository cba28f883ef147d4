"""What R, Cell Ranger and Excel do to the names of genes."""

import re
from datetime import date, timedelta

from denota.cells.names import ASSEMBLY, GENE_ID, GENOME

# What pipelines write around a symbol, with the dots or hyphens that R and Seurat make of its punctuation.
_DECORATION = re.compile(
    r"^(?:gene[:-]|chr\w{1,2}:\d+-\d+_)(?=[A-Za-z])"  # a GFF's ID, or the locus
    r"|[|.-][NX][MR][_-]\d{6}.*|[|.-]ENS[A-Z]*T\d{11}.*"  # BD Rhapsody's targeted panels: the transcript
    r"|\|.*| \(\d+\)$"  # TCGA's and DepMap's Entrez IDs
    r"|(?:__|--)chr\w+$"  # CEL-seq's chromosome
    rf"|[_-](?:{ASSEMBLY})$"  # Parse's genome, in a mixture
)
_PUNCTUATION = str.maketrans("-_/@:+ ", ".......")
_MONTHS = {"MAR": 3, "MARCH": 3, "MRZ": 3, "MÄR": 3, "SEP": 9, "SEPT": 9, "DEC": 12, "DEZ": 12}
_DAY_MONTH = re.compile(r"(?i)X?(\d\d?)[-./ ]+([a-zä]{3,5})\.?(?:[-./ ]\d{2,4})?")
_MONTH_DAY = re.compile(r"(?i)([a-zä]{3,5})[-./ ]+(\d\d?)")
_ISO = re.compile(r"X?20\d\d[-./](\d\d)[-./](\d\d)(?:[ T.]00.00.00)?")
# Excel reads MARC1 and MARCH1 alike as the first of March.
_DATED_GENES = (
    {(3, day): (f"MARCH{day}",) for day in range(3, 12)}
    | {(3, day): (f"MARCH{day}", f"MARC{day}") for day in (1, 2)}
    | {(9, day): (f"SEPT{day}",) for day in range(1, 15)}
    | {(9, 15): ("SEP15",), (12, 1): ("DEC1",)}
)


def bare(name: str) -> str:
    """A name without a genome, a version, or an ID or a place that is joined to the symbol."""
    if name.isalnum():  # as nearly all are
        return name
    name = GENOME.sub("", name.strip())
    if found := GENE_ID.search(name):
        symbol = (name[: found.start()] + name[found.end() :]).strip("_|: -()")
        return _DECORATION.sub("", symbol) if symbol not in ("", "PAR_Y", "gene") else found[1]
    return _DECORATION.sub("", name) or name


def dotted(name: str) -> str:
    """A name with dots for its punctuation, as R writes it, and without the X that R puts before a digit."""
    name = name if name.isalnum() else name.translate(_PUNCTUATION)
    return name[1:] if name[:1] == "X" and name[1:2].isdigit() else name


def folded(name: str) -> str:
    """A dotted name without its letter case."""
    return dotted(name).upper()


def date_genes(name: str) -> tuple[str, ...]:
    """The genes that Excel would have turned into `name`, if it is such a date."""
    if name[:1].isalpha() and name.isalnum():
        return ()
    if match := _DAY_MONTH.fullmatch(name):
        day = (_MONTHS.get(match[2].upper(), 0), int(match[1]))
    elif match := _MONTH_DAY.fullmatch(name):
        day = (_MONTHS.get(match[1].upper(), 0), int(match[2]))
    elif match := _ISO.fullmatch(name):
        day = (int(match[1]), int(match[2]))
    elif len(name) == 5 and name.isdecimal() and 36_000 < int(name) < 50_000:  # a date shown as Excel stores it
        when = date(1899, 12, 30) + timedelta(int(name))
        day = (when.month, when.day)
    else:
        return ()
    return _DATED_GENES.get(day, ())
