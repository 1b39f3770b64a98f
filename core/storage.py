"""Files that are whole or absent: versioned plain arrays with a JSON header, never a pickle."""

import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from mocrb.errors import InputError

FORMAT_VERSION = 1

Arrays = dict[str, np.ndarray]


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is completely on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def write_json(path: Path, kind: str, content: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(_stamp(kind) | dict(content), indent=2) + "\n")


def read_json(path: Path, kind: str) -> dict[str, Any]:
    with _reading(path, kind):
        return _unstamped(json.loads(path.read_bytes()), path, kind)


def write_arrays(path: Path, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    text = np.frombuffer(json.dumps(_stamp(kind) | dict(header)).encode(), np.uint8)
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, header=text, **arrays)


def read_arrays(path: Path, kind: str) -> tuple[dict[str, Any], Arrays]:
    with _reading(path, kind), path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        header = _unstamped(json.loads(archive["header"].tobytes()), path, kind)
        return header, {name: archive[name] for name in archive.files if name != "header"}


def nest(prefix: str, arrays: Mapping[str, Any]) -> Arrays:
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
    except (ValueError, KeyError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged, or is not a mocrb {kind}") from error
