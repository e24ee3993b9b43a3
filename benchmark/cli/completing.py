"""The command that fills a partial table."""

from pathlib import Path
from typing import TYPE_CHECKING

from hypercube_bench import benchmark
from hypercube_bench.benchmark.cli.common import AS_WRITTEN, AsJson, Reading, print_pairs

if TYPE_CHECKING:
    from hypercube_bench.benchmark.completion.result import Completion


def _print_grids(result: "Completion") -> None:
    from tabulate import tabulate

    from hypercube_bench.tasks.files.write import format_table

    print(f"\n{format_table(result.to_table(), 'txt')}\n\nConfidence in each filled cell:")
    rows = [["." if sure is None else f"{sure:.2f}" for sure in row] for row in result.confidence]
    print(tabulate(rows, result.symbols, "plain", showindex=result.symbols, disable_numparse=True, stralign="right"))


def complete(
    file: str, /, *, out: Path | None = None, seed: int = 0, reading: Reading = AS_WRITTEN, as_json: AsJson = False
) -> None:
    """Fill the blank cells of a partial table, and say how far to trust the result.

    Args:
        file: The partial table; FILE#K picks one of several.
        out: Write the table here, and the confidences to a .confidence.csv beside it, in place of printing them.
        seed: Decides the held-out cells and the starts.
    """
    from hypercube_bench.benchmark.completion.result import confidence_path

    result = benchmark.complete(file, out, seed=seed, header=reading.header, blank=reading.blank)
    if as_json:
        print(result.model_dump_json())
        return
    print(f"{result.verdict} (estimated accuracy {result.estimated_accuracy:.1%}): {result.reason}.")
    print_pairs(result.model_dump(exclude={"verdict", "reason", "symbols", "table", "confidence"}))
    if out is None:
        _print_grids(result)
    else:
        print(f"Wrote {out} and {confidence_path(out)}.")
