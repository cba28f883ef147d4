"""What denota raises, and the wording that its messages share."""

from collections.abc import Iterable


class DenotaError(ValueError):
    """A problem with the input or the request. The message says what was found and what to do."""


class DenotaWarning(UserWarning):
    """A reason to distrust a result that was still produced."""


def listing(names: Iterable[object], limit: int = 5) -> str:
    """The first few names, for a message: `'a', 'b' and 7 more`."""
    names = list(names)
    shown = ", ".join(repr(str(name)) for name in names[:limit]) or "none"
    return f"{shown} and {len(names) - limit:,} more" if len(names) > limit else shown
