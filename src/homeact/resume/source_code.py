"""Identifies the code that a job runs: homeact's, its libraries' and the user's own."""

import ast
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module, metadata
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

PACKAGE_DIRECTORY = Path(__file__).parents[1]
DISTRIBUTIONS = (
    "homeact",
    "av",
    "lightgbm",
    "numpy",
    "onnxruntime",
    "openvino",
    "pytorch-lightning",
    "scikit-learn",
    "scipy",
    "torch",
)
# `describe_homeact` covers these. Every train config names them, and importing them takes seconds.
DESCRIBED_PACKAGES = ("homeact", "pytorch_lightning", "torch")


@cache
def describe_homeact() -> dict[str, str]:
    """Return the digest of homeact's source, and the versions of the installed DISTRIBUTIONS."""
    description = {"source": _hash_package(PACKAGE_DIRECTORY)}
    for name in DISTRIBUTIONS:
        with suppress(metadata.PackageNotFoundError):
            description[name] = metadata.version(name)
    return description


def describe_target(target: str) -> list[Any]:
    """Return JSON values that change with the code of `target`, the dotted name of a `_target_`.

    An installed package is hashed as a whole, unless it is one of DESCRIBED_PACKAGES. For other
    code, the target's module and its transitive imports are hashed.
    """
    if target.partition(".")[0] in DESCRIBED_PACKAGES:
        return []
    if (module := _import_parent_module(target)) is None:
        return []
    filename = getattr(module, "__file__", None)
    if filename and _is_installed(Path(filename)):
        package = sys.modules[module.__name__.partition(".")[0]]
        return [_hash_package(Path(path)) for path in getattr(package, "__path__", [filename])]
    digests: dict[Path, str] = {}
    if filename and Path(filename).is_file():
        _hash_with_imports(Path(filename), module.__package__, digests)
    # A notebook has no source file, and a file may have been edited since it was imported.
    return [sorted(digests.values()), list(_describe_loaded_code(module))]


def _import_parent_module(target: str) -> ModuleType | None:
    """Return the module that defines `target`, or None. Instantiation reports the error."""
    while target := target.rpartition(".")[0]:
        with suppress(ImportError):
            return import_module(target)
    return None


@cache
def _hash_package(path: Path) -> str:
    digest = hashlib.sha256()
    files = sorted([*path.rglob("*.py"), *path.rglob("*.yaml")]) if path.is_dir() else [path]
    for file in filter(Path.is_file, files):
        digest.update(file.relative_to(path).as_posix().encode() + b"\0" + file.read_bytes())
    return digest.hexdigest()


def _is_installed(path: Path) -> bool:
    # PYTHONPATH and .pth files add the package directories of other environments.
    is_in_environment = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return is_in_environment or path.is_relative_to(sysconfig.get_path("stdlib"))


def _hash_with_imports(path: Path, package: str | None, digests: dict[Path, str]) -> None:
    if path in digests:
        return
    source = path.read_bytes()
    digests[path] = hashlib.sha256(source).hexdigest()
    for name in _find_imported_names(source, package):
        for spec in _find_local_specs(name):
            if spec.origin and Path(spec.origin).is_file():
                _hash_with_imports(Path(spec.origin), spec.parent, digests)


def _find_imported_names(source: bytes, package: str | None) -> Iterator[str]:
    """Yield the names that `source` imports, also inside functions. Binary input has none."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                parent = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{parent}.{alias.name}" for alias in node.names)


def _find_local_specs(name: str) -> Iterator[ModuleSpec]:
    """Yield the user's own modules along the dotted `name`, without importing any."""
    top_level, *children = name.split(".")
    if top_level in (*DESCRIBED_PACKAGES, "__main__", *sys.stdlib_module_names):
        return
    try:
        spec = find_spec(top_level)
    except ValueError:  # a module that was created in memory
        return
    while spec and not (spec.origin and _is_installed(Path(spec.origin))):
        yield spec
        if not (children and spec.submodule_search_locations):
            return
        locations = list(spec.submodule_search_locations)
        child = PathFinder.find_spec(children[0], locations)
        if child is not None:
            if child.origin is None:  # a namespace package, whose lazy path needs an import
                child.submodule_search_locations = [f"{path}/{children[0]}" for path in locations]
            child.name = f"{spec.name}.{children[0]}"
        spec, children = child, children[1:]


def _describe_loaded_code(module: ModuleType) -> Iterator[Any]:
    namespace = vars(module)
    for name, value in sorted(namespace.items()):
        if not (inspect.isclass(value) or inspect.isfunction(value)):
            continue
        if value.__module__ != module.__name__:
            continue
        for member_name, member in vars(value).items() if inspect.isclass(value) else [("", value)]:
            function = getattr(member, "__func__", getattr(member, "fget", member))
            if inspect.isfunction(function):
                function = inspect.unwrap(function)
                defaults = [
                    *(function.__defaults__ or ()),
                    *(function.__kwdefaults__ or {}).values(),
                ]
                code = _describe_code(function.__code__, namespace)
                yield [name, member_name, code, list(filter(_is_scalar, defaults))]
            elif _is_scalar(member) and not member_name.startswith("__"):
                yield [name, member_name, member]


def _describe_code(code: CodeType, namespace: dict[str, Any]) -> list[Any]:
    constants = [
        _describe_code(value, namespace)
        if isinstance(value, CodeType)
        else sorted(map(repr, value if isinstance(value, frozenset) else [value]))
        for value in code.co_consts
    ]
    # Only constants count: a variable such as a step counter changes while the job runs.
    names = [name for name in code.co_names if name.isupper() or "__file__" not in namespace]
    global_values = [namespace[name] for name in names if _is_scalar(namespace.get(name))]
    return [code.co_code.hex(), code.co_names, constants, global_values]


def _is_scalar(value: Any) -> bool:
    return isinstance(value, int | float | str)
