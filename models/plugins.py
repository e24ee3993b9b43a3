"""Models from other packages: importing one, and a hash of its source."""

import ast
import hashlib
import inspect
import sys
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from hypercube_bench.tasks.errors import InputError

if TYPE_CHECKING:
    from hypercube_bench.models.base import TableModel


def import_model(path: str) -> "type[TableModel]":
    """The class at `package.module:Class`. The working directory is searched last, so it shadows nothing."""
    from hypercube_bench.models.base import TableModel

    module, _, name = path.partition(":")
    if module.endswith(".py"):
        raise InputError(
            f"A model is named by its module, not its file: write {Path(module).stem}:{name} in its folder."
        )
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        found = resolve_name(path)
    except (Exception, SystemExit) as error:
        is_absent = isinstance(error, ModuleNotFoundError) and error.name == module.partition(".")[0]
        remedy = ". Run the command in the folder that holds it, or install it." * is_absent
        raise InputError(f"Cannot import the model {path}: {type(error).__name__}: {error}{remedy}") from error
    if not (isinstance(found, type) and issubclass(found, TableModel)):
        raise InputError(f"{path} is not a subclass of hypercube_bench.models.base.TableModel.")
    if not hasattr(sys.modules[found.__module__], "__file__"):
        raise InputError(f"{path} has no source file to tell its versions apart; move it into a module.")
    return found


def _imported_names(file: Path) -> set[str]:
    """Top-level names, wherever in the file they are imported."""
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except SyntaxError:  # such a file cannot be in use
        return set()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {name.partition(".")[0] for name in names}


@cache
def source_hash(model_class: type) -> str:
    """Covers the whole package of the class and of each base class, and the user's modules beside it that it imports.

    Cached by class, so that it describes the code that was imported even if the files change later.
    """
    files: dict[str, Path] = {}
    for owner in model_class.__mro__:
        if owner.__module__.startswith("hypercube_bench."):
            break
        file = Path(inspect.getfile(owner))
        root = file.parents[owner.__module__.count(".") + (file.stem == "__init__")]
        waiting = {file.relative_to(root).parts[0].removesuffix(".py")}
        while waiting:
            name = waiting.pop()
            for found in (*root.glob(f"{name}.py"), *(root / name).rglob("*.py")):
                key = found.relative_to(root)
                # Beside an installed package lie only other people's libraries.
                if key.as_posix() not in files and not any(part.startswith(".") for part in key.parts):
                    files[key.as_posix()] = found
                    waiting |= set() if root.name in ("site-packages", "dist-packages") else _imported_names(found)
    digest = hashlib.sha256()
    for name, file in sorted(files.items()):
        # Editors and git change line endings, which mean nothing to Python.
        digest.update(name.encode() + hashlib.sha256(b"\n".join(file.read_bytes().splitlines())).digest())
    return digest.hexdigest()
