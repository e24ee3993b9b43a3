"""From whatever a user gives as a task to its table."""

from hypercube_bench.tasks import catalogue
from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.named import named_table
from hypercube_bench.tasks.table import Table

TaskLike = str | Table


def load_table(task: TaskLike) -> Table:
    """The operation table of a task."""
    if isinstance(task, Table):
        return task
    if table := named_table(task):
        return table
    raise InputError(
        f"No task named {task!r}; choose from {', '.join(catalogue.SUITE)}, or another size such as add:6 or s4conj."
    )
