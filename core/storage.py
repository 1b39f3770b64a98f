"""Files that are whole or absent: versioned plain arrays with a JSON header, never a pickle."""

import errno
import io
import json
import os
import stat
import struct
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np

from mocrb.errors import InputError
from mocrb.limits import require_memory
from mocrb.upgrades import upgraded_file

FORMAT_VERSION = 3

Arrays = dict[str, np.ndarray]
_SIGNS_OF_DAMAGE = (
    ValueError,
    KeyError,
    TypeError,
    AttributeError,
    EOFError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)


@contextmanager
def replacing(path: Path, mode: int | None = None) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is completely on disk.

    It has the mode of the file that it replaces, or else `mode`. A symbolic link stays, and the file that it leads to
    is replaced.
    """
    path = Path(os.path.realpath(path))
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file, and cannot be replaced by one")
    make_folder(path.parent)
    mode, partial = mode_of(path) if path.exists() else mode, partial_name(path)
    try:
        # Private from the start, where it may have to be.
        with open(partial, "xb", opener=lambda name, how: os.open(name, how, 0o666 if mode is None else 0o600)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if mode is not None:
            partial.chmod(mode)
        partial.replace(path)
        sync_folder(path.parent)
    finally:
        partial.unlink(missing_ok=True)


def partial_name(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")


def mode_of(path: Path) -> int:
    return stat.S_IMODE(path.stat().st_mode)


def make_folder(path: Path, mode: int = 0o777) -> None:
    """With any parents that are missing, each on disk. One that exists keeps its mode."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode, exist_ok=True)
        sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """Until its folder is synced, a power cut can undo the making, renaming or deleting of a file."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EINVAL):  # Windows and some file systems cannot sync a folder
            raise


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def write_json(path: Path, kind: str, content: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(_stamp(kind) | dict(content), indent=2) + "\n")


def read_json(path: Path, kind: str) -> dict[str, Any]:
    with _reading(path, kind):
        return _unstamped(json.loads(path.read_bytes()), path, kind)


def write_arrays(path: Path | IO[bytes], kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """An `.npz` file. Unlike `np.savez` before NumPy 2.2, it refuses what only a pickle could hold."""
    text = np.frombuffer(json.dumps(_stamp(kind) | dict(header)).encode(), np.uint8)
    with (
        replacing(path) if isinstance(path, Path) else nullcontext(path) as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        for name, array in {"header": text, **arrays}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read_arrays(path: Path, kind: str, opened: IO[bytes] | None = None) -> tuple[dict[str, Any], Arrays]:
    """The header and the arrays in today's format, once every byte of them has passed its checksum.

    :param opened: the file to read and close. `path` then only names it in messages.
    """
    with _reading(path, kind), opened or path.open("rb") as file:
        arrays = _verified(file)
        header = json.loads(arrays.pop("header").tobytes())
        version, header = header["format_version"], _unstamped(header, path, kind)
        return header, upgraded_file(kind, version, arrays)


def _verified(file: IO[bytes]) -> Arrays:
    """`np.load` stops where an array's own header says, and so may never reach the checksum behind it."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            if unpacked := sum(each.file_size for each in members if each.compress_type):  # by another tool
                require_memory(unpacked, "this file's contents")
            # A wrong length in the zip's directory hides the members after it. Its last record counts them.
            file.seek(-len(archive.comment) - 12, os.SEEK_END)
            if struct.unpack("<H", file.read(2))[0] not in (len(members), 0xFFFF):
                raise ValueError("members are missing")
            return {
                each.filename.removesuffix(".npy"): np.lib.format.read_array(
                    io.BytesIO(archive.read(each)), allow_pickle=False
                )
                for each in members
            }
    except (OSError, MemoryError, struct.error) as error:  # a wrong offset or length
        raise ValueError(error) from error


def nest(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(f"{prefix}."): array for name, array in arrays.items() if name.startswith(f"{prefix}.")}


def _stamp(kind: str) -> dict[str, Any]:
    return {"format": f"mocrb {kind}", "format_version": FORMAT_VERSION}


def _unstamped(content: dict[str, Any], path: Path, kind: str) -> dict[str, Any]:
    found, version = content.pop("format"), content.pop("format_version")
    if found != f"mocrb {kind}":
        raise InputError(f"{path} holds a {found}, not a mocrb {kind}")
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, from a newer mocrb; upgrade mocrb to open it")
    return content


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{path} does not exist") from None
    except _SIGNS_OF_DAMAGE as error:
        raise InputError(f"{path} is damaged, or is not a mocrb {kind}") from error
