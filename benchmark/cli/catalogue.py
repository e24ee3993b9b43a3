"""Commands that say what there is."""

import json

from hypercube_bench import benchmark
from hypercube_bench.benchmark.cli.common import AS_WRITTEN, AsJson, Reading, Task, print_pairs
from hypercube_bench.models.registry import find_model
from hypercube_bench.tasks.catalogue import FAMILIES


def tasks() -> None:
    """List the built-in tasks."""
    print_pairs(benchmark.tasks())
    print("\nOther sizes and groups:")
    print_pairs(FAMILIES)


def models(name: str | None = None, /, *, recipe: str | None = None) -> None:
    """List the models, or one model's settings with their defaults.

    Args:
        name: The model whose settings to show.
        recipe: Show the defaults under this recipe.
    """
    if name is None:
        print_pairs(benchmark.models())
    else:
        print_pairs(find_model(name).settings({"recipe": recipe} if recipe else {}).as_shown())


def table(task: Task, /, *, reading: Reading = AS_WRITTEN, as_json: AsJson = False) -> None:
    """Print a task's operation table."""
    from hypercube_bench.tasks.files.write import format_table

    found = reading.load(task)
    print(json.dumps(found.to_json()) if as_json else format_table(found, "txt").rstrip("\n"))
