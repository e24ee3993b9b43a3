"""How to cite the benchmark."""

from importlib.metadata import metadata

PROJECT = "hypercube-bench"
YEAR = 2027


def version() -> str:
    return metadata(PROJECT)["Version"]


def bibtex() -> str:
    return (
        f"@software{{{PROJECT},\n"
        f"  title   = {{{{{PROJECT}}}: {metadata(PROJECT)['Summary']}}},\n"
        f"  author  = {{{{The {PROJECT} authors}}}},\n"
        f"  year    = {{{YEAR}}},\n"
        f"  version = {{{version()}}}\n"
        "}"
    )
