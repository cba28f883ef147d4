"""Outputs that appear together and whole, or not at all."""

import errno
import hashlib
import os
import shutil
import signal
import tempfile
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from denota.errors import DenotaError

PARTIAL = ".denota-partial-"
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def hidden_folder(folder: Path) -> Iterator[Path]:
    """A new folder inside `folder`. It goes afterwards, and so do any folders made for it that are then empty."""
    missing = [parent for parent in (folder, *folder.parents) if not parent.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        stage = Path(tempfile.mkdtemp(prefix=PARTIAL, dir=folder))
    except OSError as error:
        raise DenotaError(f"Cannot write to {folder}: {error.strerror}.") from None
    try:
        yield stage
    except Exception as error:
        if (cause := lack_of_space(error)) is None:
            raise
        raise DenotaError(
            f"Cannot write to {folder}: {os.strerror(cause)}. Nothing there was changed. Make space, or choose another "
            "output."
        ) from error
    finally:
        with _uninterrupted():
            shutil.rmtree(stage, ignore_errors=True)
            for parent in missing:
                with suppress(OSError):  # it is not empty
                    parent.rmdir()


def lack_of_space(error: BaseException | None) -> int | None:
    """The errno of a full disk that led to `error`. Libraries often fail again, in other ways, as they close a file."""
    while error is not None and not isinstance(error, DenotaError):
        if isinstance(error, OSError) and error.errno in _NO_SPACE:
            return error.errno
        error = error.__context__
    return None


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A hidden folder whose entries move into `folder` once the block has finished without error."""
    with hidden_folder(folder) as stage:
        yield stage
        entries = list(stage.iterdir())
        if len(entries) == 1 and entries[0].is_file():  # in one step, so that the file is never absent
            entries[0].replace(folder / entries[0].name)
        else:
            replace_all({folder / entry.name: entry for entry in entries})


def replace_all(staged: Mapping[Path, Path], stale: Sequence[Path] = ()) -> None:
    """Move each staged entry to its destination, and remove what is `stale`. If any step fails, all are undone.

    The last destination is the first to go and the last to come, so wherever it stands, the others belong with it.
    """
    old = [path for path in [*reversed(list(staged)), *stale] if os.path.lexists(path)]
    aside = {path: path.with_name(f".denota-replaced-{uuid.uuid4().hex[:8]}-{path.name[-100:]}") for path in old}
    moves = [(path, path, hidden) for path, hidden in aside.items()]
    moves += [(path, entry, path) for path, entry in staged.items()]
    with _uninterrupted():
        with ExitStack() as undo:
            for path, source, target in moves:
                try:
                    source.replace(target)
                except OSError as error:
                    raise DenotaError(
                        f"Cannot replace {path}: {error.strerror}. No output was changed. If another program has it "
                        "open, close it there."
                    ) from None
                undo.callback(target.replace, source)
            undo.pop_all()
        for path in aside.values():
            with suppress(OSError):  # the new results stand, and a hidden leftover is no reason to call them a failure
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


@contextmanager
def claim(path: Path) -> Iterator[bool]:
    """Whether this run has `path` to itself, until the block ends or the process dies. Its folder must exist."""
    from filelock import FileLock, Timeout

    name = hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]
    file = path.with_name(f"{PARTIAL}{name}.lock")
    lock = FileLock(file, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        yield False
        return
    except (NotImplementedError, OSError):
        pass  # some cluster file systems have no locks, and a rival is then found when the results move into place
    try:
        yield True
    finally:
        with suppress(OSError):
            file.unlink()
        lock.release()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and its kin until the block has ended."""
    held: list[int] = []
    with ExitStack() as restore:
        for number in STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ():
            if (handler := signal.getsignal(number)) is not None:
                signal.signal(number, lambda arrived, frame: held.append(arrived))
                restore.callback(signal.signal, number, handler)
        yield
    if held:
        signal.raise_signal(held[0])
