"""Parsing R's serialisation with `rdata`, past the things in a saved Seurat object that it stops at.

Those are the contents of plots, fitted models and neighbour indexes. Nothing is kept of them, but they have no length
to skip by. The layouts are those of "Serialization Formats" in R Internals.
`rdata.parser.parse_data` raises at a raw vector or a weak reference, and has no hook for either. So this extends its
private parser, and pyproject.toml pins the versions that it is tested with.
"""

from typing import Any

from rdata.parser import DEFAULT_ALTREP_MAP, RObject, RObjectType, parse_data
from rdata.parser._parser import BYTECODE_SPECIAL_SET, parse_r_object_info
from rdata.parser._xdr import ParserXDR

_WRAPPERS = {**DEFAULT_ALTREP_MAP, b"wrap_list": DEFAULT_ALTREP_MAP[b"wrap_real"]}
_IN_BYTECODE = {kind.value for kind in BYTECODE_SPECIAL_SET}
_WEAK_REFERENCE, _RAW, _PERSISTENT, _PACKAGE, _BASE_NAMESPACE, _UNBOUND = 23, 24, 247, 248, 250, 252
_HAS_ATTRIBUTES = 1 << 9


def parse(contents: bytes) -> RObject:
    """The object that an uncompressed .rds or .rda file holds."""
    start = 5 if contents.startswith(b"RD") else 0
    if not contents.startswith(b"X\n", start):  # saved as text
        return parse_data(contents, altrep_constructor_dict=_WRAPPERS, extension=".rda" if start else ".rds").object
    parser = _Parser(contents, expand_altrep=True, altrep_constructor_dict=_WRAPPERS)
    parser.file.seek(start + 2)
    parsed = parser.parse_all()
    parser.check_complete()
    return parsed.object


class _Parser(ParserXDR):
    def parse_int(self) -> int:
        """Several times as fast as through NumPy, and every barcode takes two."""
        if len(word := self.file.read(4)) < 4:
            raise EOFError("it ends early")
        return int.from_bytes(word, signed=True)

    def parse_R_object(self, references: Any = None, repeated: Any = None, info_int: int | None = None) -> RObject:
        references = [] if references is None else references
        if info_int in _IN_BYTECODE:
            return super().parse_R_object(references, repeated, info_int)
        flags = self.parse_int()
        if (kind := flags & 255) not in (_WEAK_REFERENCE, _RAW, _PERSISTENT, _PACKAGE, _BASE_NAMESPACE, _UNBOUND):
            self.file.seek(-4, 1)
            # A function inside another's bytecode has its own table of repeated parts.
            return super().parse_R_object(references)
        nothing = RObject(parse_r_object_info(RObjectType.NILVALUE.value), None, None, None, None)
        if kind == _RAW:
            self.file.seek(max(0, self.parse_int()), 1)
        elif kind in (_PERSISTENT, _PACKAGE):
            self.parse_int()
            self._parse_vector_value(references)
        if kind in (_WEAK_REFERENCE, _PERSISTENT, _PACKAGE):
            references.append(nothing)
        if flags & _HAS_ATTRIBUTES:
            self.parse_R_object(references)
        return nothing
