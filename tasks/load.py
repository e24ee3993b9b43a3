"""From whatever a user gives as a task to its table."""

import contextlib
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from hypercube_bench.tasks import catalogue
from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.files.arrays import array_grid, frame_grid
from hypercube_bench.tasks.files.grid import Grid
from hypercube_bench.tasks.files.layout import grid_table
from hypercube_bench.tasks.files.read import file_grid
from hypercube_bench.tasks.files.symbols import Blanks
from hypercube_bench.tasks.formula import formula_table, looks_like_formula
from hypercube_bench.tasks.named import named_table
from hypercube_bench.tasks.table import Table


@runtime_checkable
class DataFrame(Protocol):
    """A pandas DataFrame, recognised without importing pandas."""

    axes: Any
    columns: Any

    def to_numpy(self) -> NDArray[Any]: ...


TaskLike = str | Path | Table | NDArray[Any] | Sequence[Sequence[Any]] | DataFrame
Header = Literal["yes", "no"]


def load_table(
    task: TaskLike, *, header: Header | None = None, blank: str | None = None, folder: Path | None = None
) -> Table:
    """The operation table of a built-in name, a formula, a file (`FILE#K` for its K-th table), an array or a DataFrame.

    `header` says whether a grid has labels, and `blank` names a token that marks a blank, or is "none".
    A relative path starts from `folder`.
    """
    if header not in (None, "yes", "no"):
        raise InputError(f"--header is yes or no, not {header!r}.")
    if isinstance(task, Table):
        return task
    read = partial(_read, header=header, blank=blank)
    if isinstance(task, DataFrame | np.ndarray | list | tuple):
        kind, to_grid = ("frame", frame_grid) if isinstance(task, DataFrame) else ("array", array_grid)
        table = read(kind, f"The {kind}", partial(to_grid, task))
        return replace(table, name=f"{kind}-{table.digest[:8]}")
    if not isinstance(task, str | Path):
        raise InputError(f"A task is a name, a formula, a path, an array or a DataFrame, not {type(task).__name__}.")
    path, number = locate(str(task), folder or Path())
    if isinstance(task, str) and not os.path.isfile(path):  # noqa: PTH113 (Path's own raises on a long formula)
        if built_in := named_table(task):
            return built_in
        if looks_like_formula(task) and not _has_suffix(task):
            return formula_table(task)
        if not re.search(r"[./\\#]", task) and not os.path.lexists(path):
            raise InputError(
                f"No task or file named {task!r}; choose from {', '.join(catalogue.SUITE)}, another size such as"
                " add:6 or s4conj, a formula such as 'a*b + 1 mod 7', or a file."
            )
    elif isinstance(task, str) and _is_built_in(task):
        raise InputError(
            f"{task} is both a built-in task and a file; write ./{task} for the file,"
            " or rename or move the file to get the built-in task."
        )
    if not os.path.exists(path):  # noqa: PTH110
        raise InputError(f"No such file: {str(path)!r}.")
    pick = "" if number is None else f"#{number}"
    return read(path.name + pick, f"{path}{pick}", partial(file_grid, path, number))


def locate(text: str, folder: Path) -> tuple[Path, int | None]:
    """The path and the K of FILE#K. A file whose own name ends that way comes first."""
    path = folder / os.path.expanduser(text)  # noqa: PTH111 (Path's own raises on an unknown user)
    match = re.fullmatch(r"(.+)#(-?[0-9]{1,18})", path.name)
    if match and not os.path.lexists(path):
        return path.parent / match[1], int(match[2])
    return path, None


def _has_suffix(text: str) -> bool:
    return bool(re.search(r"\.[A-Za-z]\w*(#\w*)?$", text))


def _is_built_in(name: str) -> bool:
    with contextlib.suppress(InputError):
        return named_table(name) is not None
    return False


def _read(name: str, source: str, grid: Callable[[], Grid], header: Header | None, blank: str | None) -> Table:
    try:
        blanks = Blanks(None if blank is None else str(blank).strip())
        return grid_table(name, grid(), None if header is None else header == "yes", blanks)
    except InputError as error:
        raise InputError(" ".join(f"{source}: {error}".splitlines())) from None
    except (MemoryError, RecursionError):
        raise InputError(f"{source!r} is too large or too deeply nested to read.") from None
