"""The outside of a model file: its signature, version and checksum, and its place on disk."""

import hashlib
import os
import secrets
import shutil
import struct
from pathlib import Path

VERSION = 2

# Like PNG's, the signature does not survive a transfer that rewrites line ends or strips a bit.
_SIGNATURE = b"\x89pyboost\r\n\x1a\n"
_PREFIX = struct.Struct("<12sIQQ")  # the signature, the version and the two sections' lengths
_CHECKSUM_SIZE = 32


def damaged(problem: object) -> ValueError:
    return ValueError(f"the model file is damaged: {problem}")


def wrap(header: bytes, forest: bytes) -> list[bytes]:
    parts = [_PREFIX.pack(_SIGNATURE, VERSION, len(header), len(forest)), header, forest]
    checksum = hashlib.sha256()
    for part in parts:
        checksum.update(part)
    return [*parts, checksum.digest()]


def _header_size(prefix: bytes, file_size: int) -> int:
    if not _SIGNATURE.startswith(prefix[: len(_SIGNATURE)]):
        hint = ": it looks like a pickle" if prefix.startswith(b"\x80") else ""
        raise ValueError(f"this is not a pyboost model file{hint}")
    if len(prefix) < _PREFIX.size:
        raise damaged(f"it is truncated to {len(prefix)} bytes")
    _, version, header_size, forest_size = _PREFIX.unpack(prefix)
    if version > VERSION:
        raise ValueError(
            f"the model file has format version {version}, from a newer pyboost: this one reads up "
            f"to version {VERSION}. Upgrade pyboost to open it"
        )
    if version == 0:
        raise damaged("it has no format version")
    expected = _PREFIX.size + header_size + forest_size + _CHECKSUM_SIZE
    if file_size != expected:
        problem = "truncated" if file_size < expected else "too long"
        raise damaged(f"it is {problem}, with {file_size} bytes in place of {expected}")
    return int(header_size)


def unwrap(data: bytes) -> tuple[bytes, memoryview]:
    """The header and the forest."""
    header_end = _PREFIX.size + _header_size(data[: _PREFIX.size], len(data))
    checked = memoryview(data)[:-_CHECKSUM_SIZE]
    if hashlib.sha256(checked).digest() != data[-_CHECKSUM_SIZE:]:
        raise damaged("its checksum does not match, so it was altered after it was saved")
    return data[_PREFIX.size : header_end], checked[header_end:]


def _regular_file(path: str | os.PathLike[str]) -> Path:
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise IsADirectoryError(f"{os.fspath(path)!r} is a directory")
    if target.exists() and not target.is_file():
        raise OSError(f"{os.fspath(path)!r} is not a regular file")
    return target


def read_file(path: str | os.PathLike[str]) -> bytes:
    with _regular_file(path).open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        _header_size(file.read(_PREFIX.size), size)  # a large file of another kind is not read
        file.seek(0)
        return file.read(size)


def write_atomically(path: str | os.PathLike[str], parts: list[bytes]) -> None:
    target = _regular_file(path)
    if not target.parent.is_dir():
        raise FileNotFoundError(f"there is no directory {str(target.parent)!r} to save in")
    draft = target.with_name(f".pyboost-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave the name on a file with no data
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
