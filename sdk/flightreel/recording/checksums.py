"""The short checksum by which a replay sees that a file has changed."""

import os
import stat
import zlib

ABSENT = "absent"
_PIECE, _PIECES = 2**16, 32
"""Of a file above 2 MB, so many evenly spread pieces are read."""

_checksums: dict[tuple[int, ...], str] = {}


def checksum_of(descriptor: int) -> str:
    """Sixteen bits: too few to give away a password that is all the file holds."""
    facts = os.fstat(descriptor)
    if not stat.S_ISREG(facts.st_mode):
        return ""
    size = facts.st_size
    key = facts.st_dev, facts.st_ino, size, facts.st_mtime_ns, facts.st_ctime_ns
    if key in _checksums:
        return _checksums[key]
    crc, position = zlib.crc32(b"%d" % size), os.lseek(descriptor, 0, os.SEEK_CUR)
    try:
        starts = range(0, size, max(_PIECE, size // _PIECES))
        for start in (*starts, max(size - _PIECE, 0)):
            os.lseek(descriptor, start, os.SEEK_SET)
            crc = zlib.crc32(os.read(descriptor, _PIECE), crc)
    finally:
        os.lseek(descriptor, position, os.SEEK_SET)
    checksum = f"{crc & 0xFFFF:04x}"
    if size > _PIECE:  # a small file is quick to read, and may change twice within one tick of its clock
        if len(_checksums) > 1000:
            _checksums.clear()
        _checksums[key] = checksum
    return checksum
