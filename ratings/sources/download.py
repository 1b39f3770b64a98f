"""The files of a named source: in the user's data folder, or else downloaded once. Each is verified on every load."""

import hashlib
from pathlib import Path

from mocrb import InputError
from mocrb.locations import cache_dir, data_dir


def find_file(folder: str, name: str, url: str, checksum: str, needed: str = "it") -> Path:
    """The file `name`, which is published under `url`. If it cannot be had, the error asks for the `needed` files."""
    cached = cache_dir() / folder / name
    own_folder = data_dir()
    for path in [own_folder / folder / name, own_folder / name] if own_folder else []:
        if path.exists():
            if not _is_intact(path, checksum):
                raise InputError(f"{path} is damaged (wrong checksum). Replace it with {url}{name}")
            return path
    if not (cached.exists() and _is_intact(cached, checksum)):
        _download(cached, url, checksum, needed)
    return cached


def _is_intact(path: Path, checksum: str) -> bool:
    return hashlib.sha256(path.read_bytes()).hexdigest() == checksum


def _download(path: Path, url: str, checksum: str, needed: str) -> None:
    import pooch

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        pooch.retrieve(url + path.name, checksum, fname=path.name, path=path.parent)
    except (OSError, ValueError) as error:
        cause = "wrong checksum" if type(error) is ValueError else type(error).__name__
        raise InputError(
            f"could not download {path.name} ({cause}). Put {needed} from {url} into {path.parent}, "
            "or into a folder that MOCRB_DATA_DIR names"
        ) from error
