"""A file's contents as they are now, kept out of the process's memory."""

import mmap
import shutil
import tempfile
from pathlib import Path


class Snapshot:
    """Maps a nameless copy of the file, which nothing else can change. It pickles as bytes."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as original, tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(original, copy)
            copy.flush()
            self.pages = mmap.mmap(copy.fileno(), 0, prot=mmap.PROT_READ)

    def __bytes__(self) -> bytes:
        data = self.pages[:]
        self.pages.madvise(mmap.MADV_DONTNEED)
        return data

    def __reduce__(self) -> tuple[type[bytes], tuple[bytes]]:
        return bytes, (bytes(self),)
