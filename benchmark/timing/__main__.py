"""`make benchmark`: python -m hypercube_bench.benchmark.timing [PART ...]"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, get_args

import pandas as pd
from cyclopts import run

from hypercube_bench.benchmark.timing import features
from hypercube_bench.benchmark.timing.harness import measure_harness
from hypercube_bench.benchmark.timing.scaling import measure_scaling, plot_scaling

Part = Literal["start_up", "training", "structure", "files", "records", "workers", "harness", "scaling"]


def _measure(part: Part, plot: Path) -> pd.DataFrame:
    if part == "harness":
        return pd.DataFrame(measure_harness(), columns=["feature", "seconds"])
    if part == "scaling":
        plot_scaling(points := measure_scaling(), plot)
        return points
    with TemporaryDirectory() as scratch:
        return pd.DataFrame(getattr(features, part)(Path(scratch)))


def main(*parts: Part, plot: Path = Path("docs/scaling.png")) -> None:
    """Time every feature, or only the parts named."""
    for part in parts or get_args(Part):
        print(_measure(part, plot).to_markdown(index=False, floatfmt=".3g"), end="\n\n", flush=True)


if __name__ == "__main__":
    run(main)
