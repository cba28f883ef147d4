"""Marker lists as dictionaries, which is also what JSON and YAML hold."""

import re
from collections.abc import Mapping
from numbers import Real

from denota.annotation.sources.markers.lists import MarkerLists
from denota.cells.groups import as_text
from denota.cells.names import heading_key
from denota.errors import DenotaError

POSITIVE = re.compile(r"(pos(itive)?|up|high|expressed)(marker|gene)?s?|(marker|gene|markergene)s?|genesymbolmore1")
NEGATIVE = re.compile(r"(neg(ative)?|down|low|notexpressed|absent)(marker|gene)?s?|genesymbolmore2")
_NAME = re.compile(r"(cell)?(type|name|label)")
_CHILDREN = re.compile(r"(cell|sub)types|children")


def read_nested(value: object, source: str) -> MarkerLists:
    """Types to genes, to `positive` and `negative` genes, to weights or to subtypes; or records, as Pegasus has."""
    lists = MarkerLists()
    _add_types(lists, value, None, source)
    return lists


def _add_types(lists: MarkerLists, value: object, parent: str | None, source: str) -> None:
    if isinstance(value, Mapping):
        # A title may stand beside the types, and a file may hold nothing but a heading above them.
        inner = _under(value, _CHILDREN) or (_under(value, POSITIVE) if len(value) == 1 else [])
        if inner:
            return _add_types(lists, inner[0], parent, source)
        named = list(value.items())
    elif isinstance(value, list) and all(isinstance(item, Mapping) and _under(item, _NAME) for item in value):
        named = [(_under(item, _NAME)[0], item) for item in value]
    else:
        raise DenotaError(f"{source} must give each type its genes, as in {{'B cell': ['MS4A1', 'CD79A'], ...}}.")
    for name, entry in named:
        name = as_text(name).strip()
        if parent is not None and parent != name:
            lists.parents[name] = parent
        _add_entry(lists, name, entry, source)
    return None


def _add_entry(lists: MarkerLists, name: str, entry: object, source: str) -> None:
    if isinstance(entry, list) and any(isinstance(item, Mapping) for item in entry):
        for item in entry:
            _add_entry(lists, name, item, source)
    elif not isinstance(entry, Mapping):
        lists.add(name, entry)
    elif all(isinstance(weight, Real) for weight in entry.values()):
        lists.add(name, [gene for gene, weight in entry.items() if weight > 0])
        lists.add(name, [gene for gene, weight in entry.items() if weight < 0], -1)
    elif any(_under(entry, pattern) for pattern in (POSITIVE, NEGATIVE, _CHILDREN)) or {"+", "-"} & entry.keys():
        for genes in [*_under(entry, POSITIVE), entry.get("+")]:
            _add_entry(lists, name, genes, source)
        lists.add(name, [*_under(entry, NEGATIVE), entry.get("-")], -1)
        for children in _under(entry, _CHILDREN):
            _add_types(lists, children, name, source)
    else:
        _add_types(lists, entry, name, source)


def _under(entry: Mapping[object, object], pattern: re.Pattern[str]) -> list[object]:
    return [value for key, value in entry.items() if pattern.fullmatch(heading_key(key))]
