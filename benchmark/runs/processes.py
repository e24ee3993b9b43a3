"""Starting another Python that finds what this one does."""

import os
import sys


def module_command(module: str, *arguments: str) -> list[str]:
    # -P keeps the working directory, with whatever modules a user has there, off the import path.
    return [sys.executable, "-P", "-m", module, *arguments]


def python_environment(threads: int) -> dict[str, str]:
    limits = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
    # It must find a plug-in model wherever this process did.
    return os.environ | limits | {"PYTHONPATH": os.pathsep.join(sys.path)}
