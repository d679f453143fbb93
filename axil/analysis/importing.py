"""Importing the users' code that a command names."""

import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from functools import reduce
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from axil.declarations.values import suggest
from axil.errors import ConfigurationError

_LEFT_OUT = ("__main__", "setup", "conftest", "tests", "test_*", "*_test", "node_modules")
"""Importing these would start a program, or find fakes with the names of real sagas."""
_MACHINERY = ("<frozen importlib", os.path.dirname(importlib.__file__), os.path.dirname(__file__))


class TargetError(ConfigurationError):
    """A TARGET cannot be found or imported, or holds no saga or service."""


def load(target: str) -> Any:
    """Import and return the object at `module:name` or `file.py:name`."""
    where, name = split(target.strip())
    if not name:
        raise TargetError(
            f"Name the code as module:name, such as shop.sagas:Checkout, not {target!r}."
        )
    return attribute(import_modules(where, whole=False)[0], where, name)


def attribute(module: ModuleType, where: str, name: str) -> Any:
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        # Only each value's type is asked, since it may be a lazy proxy.
        known = {
            key: key
            for key, value in vars(module).items()
            if issubclass(type(value), type | FunctionType | list | tuple) and key[0] != "_"
        }
        raise TargetError(f"{where} has no {name!r}.{suggest(name, known)}") from None


def split(target: str) -> tuple[str, str]:
    where, colon, name = target.rpartition(":")
    if colon and all(part.isidentifier() for part in name.strip().split(".")) and where[1:]:
        return where.rstrip(": "), name.strip()
    return target, ""


def import_modules(where: str, *, whole: bool) -> list[ModuleType]:
    """Import a module, package, file or folder. With `whole`, import every module below it."""
    if os.getcwd() not in sys.path:  # As `python -m` would.
        sys.path.insert(0, os.getcwd())
    importlib.invalidate_caches()
    if settings := os.environ.get("DJANGO_SETTINGS_MODULE"):  # No model imports before this.
        with _importing(settings):
            importlib.import_module("django").setup()
    path = Path(where).expanduser()
    if os.path.isfile(path):
        return [_import_file(path)]
    if where and os.path.isdir(path):
        package = path if (path / "__init__.py").exists() else None
        files = _files_in(path) if whole else [path / "__init__.py"]
        return [_import_file(file, package) for file in files]
    if where.lower().endswith(".py") or not all(part.isidentifier() for part in where.split(".")):
        raise TargetError(f"There is no file or folder {where!r} in {os.getcwd()!r}.")
    with _importing(where):
        modules = [importlib.import_module(where)]
    for folder in map(Path, getattr(modules[0], "__path__", ()) if whole else ()):
        for file in _files_in(folder):
            with _importing(name := ".".join((where, *_parts(file, folder)))):
                modules.append(importlib.import_module(name))
    return modules


def _files_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir(), key=lambda path: (path.stem != "__init__", path)):
        if path.stem.isidentifier() and not any(fnmatch(path.stem, word) for word in _LEFT_OUT):
            if path.suffix == ".py":
                yield path
            elif path.is_dir() and not (path.is_symlink() or (path / "pyvenv.cfg").exists()):
                yield from _files_in(path)


def _parts(file: Path, root: Path) -> list[str]:
    return [part for part in file.relative_to(root).with_suffix("").parts if part != "__init__"]


def _import_file(file: Path, package: Path | None = None) -> ModuleType:
    """Import a file under its name in its package, so that its relative imports work."""
    file = Path(os.path.abspath(file))
    above = Path(os.path.abspath(package or file)).parents
    root = next(folder for folder in above if not (folder / "__init__.py").exists())
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    parts = _parts(file, root)
    with _importing(os.path.relpath(file)):
        if file.suffix == ".py" and not any("." in part for part in parts):
            taken = sys.modules.get(parts[0])
            if taken is None or Path(getattr(taken, "__file__", "") or "").is_relative_to(root):
                module = importlib.import_module(".".join(parts))
                if Path(module.__file__ or "").resolve() == file.resolve():
                    return module
        # Its name cannot be imported, or is another module's, as with `email.py`.
        name = f"{file.stem.replace('.', '_')}_{len(sys.modules)}"
        loader = SourceFileLoader(name, str(file))
        spec = importlib.util.spec_from_file_location(name, file, loader=loader)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        loader.exec_module(module)
        return module


@contextmanager
def _importing(what: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{what}.".startswith(f"{error.name}."):
            raise TargetError(
                f"There is no module, file or folder {what!r}. Run axil in the folder that holds "
                "it, and name one class with a colon, as in shop.sagas:Checkout."
            ) from None
        cause = traceback.TracebackException.from_exception(error)
        frames = (frame for frame in cause.stack if not frame.filename.startswith(_MACHINERY))
        cause.stack = traceback.StackSummary.from_list(
            [frame for frame in frames if frame.filename != contextmanager.__code__.co_filename]
        )
        raise TargetError(f"Importing {what} failed.\n{''.join(cause.format()).rstrip()}") from None
