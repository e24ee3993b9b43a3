"""`make benchmark`: python -m hypercube_bench.benchmark.timing [PART ...]"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, get_args

import pandas as pd
from cyclopts import run

from hypercube_bench.benchmark.timing import features
from hypercube_bench.benchmark.timing.harness import measure_harness
from hypercube_bench.benchmark.timing.scaling import measure_scaling
from hypercube_bench.benchmark.timing.solving import measure_solving

Part = Literal[
    "start_up",
    "training",
    "structure",
    "study",
    "files",
    "records",
    "entering",
    "workers",
    "harness",
    "solving",
    "scaling",
]


def main(*parts: Part, plot: Path = Path("docs/scaling.png")) -> None:
    """Time every feature, or only the parts named."""
    measures: dict[str, Any] = vars(features) | {
        "harness": measure_harness,
        "solving": measure_solving,
        "scaling": lambda _: measure_scaling(plot),
    }
    for part in parts or get_args(Part):
        with TemporaryDirectory() as scratch:
            rows = pd.DataFrame(measures[part](Path(scratch)))
        print(rows.to_markdown(index=False, floatfmt=".3g"), end="\n\n", flush=True)


if __name__ == "__main__":
    run(main)
