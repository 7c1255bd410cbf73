"""The build cache: private to its user, bounded in size, and safe to share between processes.

An entry's name holds its key and a hash of its content. It appears by an atomic rename, and one
that does not match its hash is built again.
"""

import atexit
import functools
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

from treec.errors import FileError

MAX_BYTES = 2 << 30
_ABANDONED_SECONDS = 24 * 3600  # an older build folder was left by a killed process
_WORK_PREFIX = "building-"


def make_key(*parts: str | bytes) -> str:
    """A hash of all that a build depends on."""
    total = hashlib.sha256()
    for part in parts:
        total.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return total.hexdigest()[:32]


def cached(key: str, suffix: str, build: Callable[[Path], Path]) -> Path:
    """The file stored under `key`. If there is none, `build` makes it in the folder it is given."""
    folder = cache_folder()
    for entry in folder.glob(f"{key}-*{suffix}"):
        with suppress(OSError):
            if entry.name == _entry_name(key, entry, suffix):
                os.utime(entry)
                return entry
            entry.unlink()
    try:
        with tempfile.TemporaryDirectory(prefix=_WORK_PREFIX, dir=folder) as work:
            built = build(Path(work))
            entry = folder / _entry_name(key, built, suffix)
            if not entry.exists():  # Windows cannot replace one that another process has loaded
                built.replace(entry)
    except OSError as error:
        raise FileError(
            f"cannot write to the build cache {folder}: {error.strerror}; "
            "free some space, or set TREEC_CACHE to another folder"
        ) from error
    _evict(folder, keep=entry)
    return entry


def cache_folder() -> Path:
    """`builds` in $TREEC_CACHE or the user's cache; a temporary folder where that is not usable."""
    with suppress(OSError, RuntimeError):  # the second is for a user who has no home folder
        root = os.environ.get("TREEC_CACHE") or platformdirs.user_cache_dir("treec")
        folder = Path(root).absolute() / "builds"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if _is_private(folder) and os.access(folder, os.W_OK):
            return folder
    return _temporary_folder()


def _is_private(folder: Path) -> bool:
    """Libraries in the cache are run, so nobody else may be able to put one there."""
    if not hasattr(os, "getuid"):
        return True
    status = folder.stat()
    return status.st_uid == os.getuid() and status.st_mode & 0o077 == 0


@functools.cache
def _temporary_folder() -> Path:
    folder, owner = tempfile.mkdtemp(prefix="treec-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # not in a forked child
            shutil.rmtree(folder, ignore_errors=True)

    return Path(folder)


def _entry_name(key: str, file: Path, suffix: str) -> str:
    with file.open("rb") as content:
        return f"{key}-{hashlib.file_digest(content, 'sha256').hexdigest()[:16]}{suffix}"


def _evict(folder: Path, keep: Path) -> None:
    """Drop the entries used longest ago beyond the size limit, and what killed builds left."""
    entries = []
    for path in folder.iterdir():
        with suppress(OSError):
            status = path.stat()
            if not path.name.startswith(_WORK_PREFIX):
                entries.append((status.st_mtime, status.st_size, path))
            elif status.st_mtime < time.time() - _ABANDONED_SECONDS:
                shutil.rmtree(path)
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > MAX_BYTES and path != keep:
            with suppress(OSError):
                path.unlink()
