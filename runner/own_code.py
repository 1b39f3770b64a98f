"""The code of someone's own agent or environment: its file, and the modules of theirs that it imports.

The files are read once. What runs, in any process, is that copy: it is the code whose digest a folder holds,
whatever is edited meanwhile, and a cluster's workers need no files.
"""

import ast
import hashlib
import importlib
import importlib.abc
import importlib.metadata
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any, NamedTuple, Self

from mocrb import InputError

_ALIAS = "_own_"  # before the name of a file that is called like a module in use


class Source(NamedTuple):
    path: str | None  # None for a package without `__init__.py`
    content: bytes
    folders: list[str] | None  # of a package


@dataclass(eq=False)
class OwnCode:
    """A module, with all that its `import` statements reach, those inside functions too."""

    module: str
    folder: str | None = None  # searched first for what it imports
    sources: dict[str, Source] = field(default_factory=dict)  # by module name
    libraries: set[str] = field(default_factory=set)  # the installed packages that it imports
    role: str = "agent"  # the code of one agent and of one environment can be in use together

    @classmethod
    def find(cls, place: str, role: str = "agent") -> Self:
        """Read and import `place`, which is `path/to/file.py` or `package.module`."""
        unload(role)
        importlib.invalidate_caches()
        if not place.endswith(".py"):
            code = cls(place, str(Path.cwd()))
        elif (path := Path(place).expanduser().resolve()).is_file():
            taken = path.stem in sys.modules or path.stem in sys.stdlib_module_names or "." in path.stem
            code = cls(_ALIAS + path.stem.replace(".", "_") if taken else path.stem, str(path.parent))
            code.sources[code.module] = Source(str(path), path.read_bytes(), None)
        else:
            raise InputError(f"cannot import {place}: there is no such file")
        code.role = role
        code._read()
        try:
            code.load()
        except (ImportError, SyntaxError) as error:
            raise InputError(f"cannot import {place}: {error}") from error
        code._read()  # it may have added to `sys.path`
        return code

    @classmethod
    def of_imported(cls, module: str) -> OwnCode:
        """The code around a module that is in use."""
        if isinstance(loader := getattr(sys.modules.get(module), "__loader__", None), _Importer):
            return loader.code
        code = cls(module)
        if Path(path := getattr(sys.modules.get(module), "__file__", None) or "").is_file():
            folders = getattr(sys.modules[module], "__path__", None)
            code.sources[module] = Source(path, Path(path).read_bytes(), folders and list(folders))
            code._read()
        return code

    def load(self) -> Any:
        """The module. Any other own code in its role is unloaded first, as it may use the same names."""
        if not any(isinstance(each, _Importer) and each.code is self for each in sys.meta_path):
            unload(self.role)
            for other in (each.code for each in sys.meta_path if isinstance(each, _Importer)):
                for name in self.sources.keys() & other.sources.keys():
                    if self.sources[name].content != other.sources[name].content:
                        raise InputError(f"your agent and your environment have different modules called {name}")
            sys.meta_path.insert(0, _Importer(self))
        return importlib.import_module(self.module)

    def include(self, module: str) -> None:
        """Take in a module that no `import` statement names."""
        self._read(module)

    def digests(self) -> dict[str, str]:
        return {name.removeprefix(_ALIAS): digest(each.content) for name, each in sorted(self.sources.items())}

    def versions(self) -> dict[str, str]:
        return {name: version for name in sorted(self.libraries) if (version := _version(name))}

    def _read(self, *more: str) -> None:
        waiting, seen = [self.module, *more], set()
        while waiting:
            if (name := waiting.pop()) not in seen:
                seen.add(name)
                if source := self._source(name):
                    waiting += [name.rpartition(".")[0], *_imports(name, source)]

    def _source(self, name: str) -> Source | None:
        """Found without importing anything. None for a library's module, or a name that is no module."""
        parent, _, last = name.rpartition(".")
        if name in self.sources or not last or name == "mocrb" or name in sys.stdlib_module_names:
            return self.sources.get(name)
        if parent:
            package = self._source(parent)
            spec = PathFinder.find_spec(last, package.folders) if package and package.folders else None
        else:
            spec = PathFinder.find_spec(name, [self.folder, *sys.path]) if self.folder else None
            with suppress(ValueError):  # a module in use that came from no file
                spec = spec or importlib.util.find_spec(name)
        if spec is None:
            return None
        folders = list(spec.submodule_search_locations or ()) or None
        path = spec.origin if Path(spec.origin or "").is_file() else None
        if not (path or folders):
            return None
        if not parent and name != self.module.partition(".")[0] and _is_installed(folders[0] if folders else path):
            self.libraries.add(name)
            return None
        self.sources[name] = Source(path, Path(path).read_bytes() if path else b"", folders)
        return self.sources[name]


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def unload(role: str | None = None) -> None:
    """Take any own code, or that in one role, out of this process's imports."""
    for importer in [each for each in sys.meta_path if isinstance(each, _Importer) and role in (None, each.code.role)]:
        sys.meta_path.remove(importer)
        for name in importer.code.sources.keys() - importer.modules_before:
            sys.modules.pop(name, None)
        sys.path[:] = [each for each in sys.path if each in importer.path_before]


class _Importer(importlib.abc.SourceLoader):
    """Finds and loads modules from the copies, and never from a `.pyc` file, which a quick edit leaves stale."""

    def __init__(self, code: OwnCode) -> None:
        self.code, self.modules_before, self.path_before = code, set(sys.modules), list(sys.path)
        sys.path[:0] = filter(None, [code.folder])

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        source = self.code.sources.get(name)
        if source is None or not (source.path or ".py").endswith(".py"):  # compiled modules come from disk
            return None
        spec = ModuleSpec(name, self if source.path else None, origin=source.path)
        spec.submodule_search_locations, spec.has_location = source.folders, bool(source.path)
        return spec

    def get_filename(self, name: str) -> str:
        return str(self.code.sources[name].path)

    def get_data(self, path: str) -> bytes:
        copies = [each.content for each in self.code.sources.values() if each.path == path]
        return copies[0] if copies else Path(path).read_bytes()


def _imports(module: str, source: Source) -> Iterator[str]:
    """Every name that may be a module which `source` imports."""
    try:
        tree = ast.parse(source.content)
    except SyntaxError, ValueError:  # compiled, or left for the import to report
        return
    package = module if source.folders else module.rpartition(".")[0]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            match node.args:
                case [ast.Constant(str(name)), *_] if not name.startswith("."):
                    yield name
                case _:  # the name is computed, so any neighbour may be meant
                    neighbours = Path(str(source.path)).parent.glob("*.py")
                    yield from (f"{package}.{each.stem}".lstrip(".") for each in neighbours)


def _is_installed(path: Any) -> bool:
    folder = Path(path).parent
    return folder.name in ("site-packages", "dist-packages") or any(folder.glob("*.dist-info"))


@cache
def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:  # such as sklearn; this search is slow
        return " ".join(map(importlib.metadata.version, importlib.metadata.packages_distributions().get(package, ())))
