"""What denota raises, and the wording that its messages share.

An error, a warning or a decision names a parameter as Python takes it: `layer=`, `per_cell=True`, `device='cpu'`.
The command line shows the same text through `as_flags`.
"""

import re
from collections.abc import Iterable

_FLAGS_OF_CALLS = {"`fit_markers`": "--markers", "`fit_profiles`": "--profiles", "`Denoiser.save`": "--save-model"}
"""What is a method in Python, and not a parameter."""


class DenotaError(ValueError):
    """A problem with the input or the request. The message says what was found and what to do."""


class DamagedFileError(ValueError):
    """A file contradicts its own format. The message continues a sentence that names the file."""


class DenotaWarning(UserWarning):
    """A reason to distrust a result that was still produced."""


def listing(names: Iterable[object], limit: int = 5) -> str:
    """The first few names, for a message: `'a', 'b' and 7 more`."""
    names = list(names)
    shown = ", ".join(repr(str(name)) for name in names[:limit]) or "none"
    return f"{shown} and {len(names) - limit:,} more" if len(names) > limit else shown


def as_flags(message: str) -> str:
    """`message` with its parameters spelled for the command line: --layer, --per-cell, --device cpu."""

    def flag(parameter: re.Match[str]) -> str:
        name, value = parameter.groups()
        return f"--{name.replace('_', '-')} {value or ''}".rstrip()

    for call, option in _FLAGS_OF_CALLS.items():
        message = message.replace(call, option)
    return re.sub(r"`([a-z][a-z_.0-9]*)=(?:True|'([^`]*)')?`", flag, message)
