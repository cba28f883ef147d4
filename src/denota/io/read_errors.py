"""One message for a file that a library cannot make sense of."""

import csv
import lzma
import pickle
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from denota.errors import DenotaError

# Parsers of binary formats report bad bytes through whichever of these they trip over first.
_FAULTS = (
    OSError,
    EOFError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    AssertionError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    csv.Error,
    pickle.UnpicklingError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
)


@contextmanager
def blaming(name: object, what: str) -> Iterator[None]:
    """Turn a failure to read `what` of the file `name` into a `DenotaError`."""
    try:
        yield
    except DenotaError:
        raise
    except FileNotFoundError as error:
        raise DenotaError(f"There is no file {error.filename or name}.") from None
    except PermissionError:
        raise DenotaError(f"There is no permission to read {name}.") from None
    except _FAULTS as error:
        detail = " ".join(str(error).split())[:200] or type(error).__name__
        raise DenotaError(f"Cannot read {name} {what}: {detail}. It may be truncated or damaged.") from error
