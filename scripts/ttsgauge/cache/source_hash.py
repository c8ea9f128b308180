"""Hash source code with its transitive imports, so that changed code leaves no stale result.

Snakemake hashes only a rule's script. Here an import is an import statement, at any depth, or a
string literal of the form "ttsgauge.module:name", as in the lazy registries.
"""

import ast
import hashlib
import json
import re
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path
from typing import NamedTuple

from ttsgauge.bundled import PACKAGE, STEPS
from ttsgauge.core.hashing import compute_digest, compute_stat_digest

# No result depends on these modules, so neither they nor their imports are hashed.
_EXCLUDED_MODULES = frozenset(
    (
        "ttsgauge",
        "ttsgauge.bundled",
        "ttsgauge.core.errors",
        "ttsgauge.core.logging",
        "ttsgauge.core.progress",
    )
)
# Matches the output of `ast.dump`.
_LAZY_IMPORT = re.compile(r"Constant\(value='(ttsgauge(?:\.\w+)+):\w+'")
_NESTED_STATEMENT_FIELDS = ("body", "orelse", "finalbody", "handlers", "cases")
_NODES_WITH_DOCSTRINGS = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
_PARSER_DIGEST = hashlib.sha256(sys.version.encode() + Path(__file__).read_bytes()).digest()


class _SourceSummary(NamedTuple):
    digest: str
    imported_names: list[str]  # dotted names in this package, of modules or of their attributes


def compute_source_digest(module: str, within: str = "ttsgauge") -> str:
    """Hash the ttsgauge module `module` and the ttsgauge modules that it imports, directly or not.

    Only the files of the package `within` contribute to the digest.
    """
    module_path = PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")
    prefix = PACKAGE.joinpath(*within.split(".")[1:]).parts
    paths = _find_reachable_files(module_path, _find_package_imports)
    return compute_digest(
        [compute_code_digest(path) for path in paths if path.parts[: len(prefix)] == prefix]
    )


def compute_script_digest(script: Path) -> str:
    """Hash the file `script` and the ttsgauge modules that it imports, directly or not.

    The digest does not depend on the location of `script` or of the package.
    """
    paths = _find_reachable_files(script, _find_package_imports)
    module_digests = [compute_code_digest(path) for path in paths if path != script]
    return compute_digest(compute_code_digest(script), module_digests)


def compute_code_digest(path: Path) -> str:
    """Hash one of ttsgauge's Python files, ignoring its comments, docstrings and formatting."""
    return _load_summary(path).digest


@cache
def list_code_files() -> list[Path]:
    """List the Python files of the package and the step scripts."""
    return sorted([*PACKAGE.rglob("*.py"), *STEPS.glob("*.py")], key=str)


def compute_code_state() -> str:
    """Return the stat digest of `list_code_files`."""
    return compute_stat_digest(list_code_files())


def clear_source_cache() -> None:
    """Clear the in-process caches, so that later digests read the source files again."""
    _load_summary.cache_clear()
    _find_package_imports.cache_clear()
    _index_modules.cache_clear()
    list_code_files.cache_clear()


def find_imported_sources(script: Path, roots: Sequence[Path]) -> list[Path]:
    """Return `script` and every Python file under `roots` that it imports, directly or not.

    Relative imports are followed even outside `roots`.
    """

    def iter_imported_files(path: Path) -> Iterator[Path]:
        try:
            tree = ast.parse(path.read_bytes())
        except SyntaxError, ValueError:
            return  # The user's interpreter reports it, or supports other syntax than this one.
        for level, parts in _iter_imports(tree):
            for root in path.absolute().parents[level - 1 : level] if level else roots:
                for length in range(1, len(parts) + 1):
                    yield from _find_module_files(root, parts[:length])

    return _find_reachable_files(script, iter_imported_files)


@cache
def _find_package_imports(path: Path) -> list[Path]:
    """Return the ttsgauge files that `path` imports by name.

    The `__init__.py` of a parent package is omitted: it may be a registry, and a new entry must
    not change the digests of the others.
    """
    imported_names = set(_load_summary(path).imported_names) - _EXCLUDED_MODULES
    return [_index_modules()[name] for name in imported_names & _index_modules().keys()]


@cache
def _index_modules() -> dict[str, Path]:
    """Return the package's files by the names of their modules."""
    prefix_length = len(PACKAGE.parent.parts)
    return {
        ".".join(path.parts[prefix_length:]).removesuffix(".py").removesuffix(".__init__"): path
        for path in list_code_files()
    }


@cache
def _load_summary(path: Path) -> _SourceSummary:
    """Return the summary of `path`, which is cached in `__pycache__` because parsing is slow.

    The cache key covers the file's content, this module's source and the Python version.
    """
    source = path.read_bytes()
    key = hashlib.sha256(_PARSER_DIGEST + source).hexdigest()
    cache_path = Path(cache_from_source(path)).with_suffix(".digest")
    with suppress(OSError, ValueError):
        match json.loads(cache_path.read_bytes()):
            case [stored_key, str(digest), list(imported_names)] if stored_key == key:
                return _SourceSummary(digest, imported_names)
    summary = _summarize_source(source)
    # PYTHONDONTWRITEBYTECODE is usual in containers, whose installers compile the bytecode.
    if not sys.dont_write_bytecode or cache_path.parent.is_dir():
        _write_cache_file(cache_path, json.dumps([key, *summary]))
    return summary


def _write_cache_file(path: Path, content: str) -> None:
    """Write `path` atomically, or not at all if the installation is read-only or the disk full."""
    temporary_path = path.with_suffix(f".{uuid.uuid4().hex}")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary_path.write_text(content)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)


def _summarize_source(source: bytes) -> _SourceSummary:
    tree = ast.parse(source)
    for node in _iter_statements(tree):
        if isinstance(node, _NODES_WITH_DOCSTRINGS) and ast.get_docstring(node, False) is not None:
            del node.body[0]
    tree_dump = ast.dump(tree)
    imported_names = {
        ".".join(parts) for _, parts in _iter_imports(tree) if parts[:1] == ["ttsgauge"]
    }
    return _SourceSummary(
        compute_digest(tree_dump), sorted(imported_names.union(_LAZY_IMPORT.findall(tree_dump)))
    )


def _find_reachable_files(
    start_path: Path, find_imports: Callable[[Path], Iterable[Path]]
) -> list[Path]:
    visited_paths, pending_paths = set(), [start_path]
    while pending_paths:
        if (path := pending_paths.pop()) not in visited_paths:
            visited_paths.add(path)
            pending_paths += find_imports(path)
    return sorted(visited_paths, key=lambda path: path.parts)


def _find_module_files(root: Path, parts: Sequence[str]) -> list[Path]:
    stem = root.joinpath(*parts)
    return [file for file in (stem / "__init__.py", Path(f"{stem}.py")) if file.is_file()]


def _iter_imports(tree: ast.AST) -> Iterator[tuple[int, list[str]]]:
    """Yield each import's relative level and name parts. `from a import b` yields a and a.b."""
    for node in _iter_statements(tree):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = node.module.split(".") if node.module else []
            yield node.level, package
            yield from ((node.level, [*package, alias.name]) for alias in node.names)


def _iter_statements(tree: ast.AST) -> Iterator[ast.AST]:
    """Yield `tree` and its nested statements. Unlike `ast.walk`, this skips expressions."""
    pending_nodes = [tree]
    while pending_nodes:
        node = pending_nodes.pop()
        yield node
        for field in _NESTED_STATEMENT_FIELDS:
            pending_nodes += getattr(node, field, ())
