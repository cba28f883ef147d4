"""One message for a file that a library cannot make sense of. A fault in denota's own code is not the file's."""

import csv
import lzma
import pickle
import traceback
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from denota.errors import DamagedFileError, DenotaError

_BAD_BYTES = (
    DamagedFileError,
    OSError,
    EOFError,
    UnicodeError,
    csv.Error,
    pickle.PickleError,
    zlib.error,
    lzma.LZMAError,
)
# These report bad bytes through whichever exception they trip over first, so they are known by where it was raised.
_PARSERS = {"anndata", "h5py", "openpyxl", "rdata", "scipy", "tarfile", "zarr", "zipfile"}


@contextmanager
def blaming(name: object, what: str, also: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """Turn a failure to read `what` of the file `name` into a `DenotaError`. `also` are further signs of damage."""
    try:
        yield
    except (DenotaError, MemoryError):
        raise
    except FileNotFoundError as error:
        raise DenotaError(f"There is no file {error.filename or name}.") from None
    except PermissionError:
        raise DenotaError(f"There is no permission to read {name}.") from None
    except Exception as error:
        modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
        if not isinstance(error, _BAD_BYTES + also) and _PARSERS.isdisjoint(it.partition(".")[0] for it in modules):
            raise
        detail = " ".join(str(error).split())[:200] or type(error).__name__
        raise DenotaError(f"Cannot read {name} {what}: {detail}. It may be truncated or damaged.") from error
