"""Runs one job, and tells the process that started it how that went."""

import os
import pickle
import shutil
import sys
import threading
import time
from pkgutil import resolve_name

from hypercube_bench.benchmark.tracking.process import JOB, kill_descendants
from hypercube_bench.benchmark.tracking.uploader.link import SCRATCH, reason, tell
from hypercube_bench.tasks.errors import InputError


def _leave() -> None:
    """wandb's own way out waits for the server."""
    kill_descendants(os.getpid())
    shutil.rmtree(SCRATCH, ignore_errors=True)
    os._exit(0)


def _leave_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    _leave()


threading.Thread(target=_leave_with, args=[int(sys.argv[2])], daemon=True).start()
try:
    job, arguments = pickle.loads((SCRATCH / JOB).read_bytes())
    tell(answer=resolve_name(f"{__package__}.{job}")(*arguments))
except InputError as error:
    tell(refused=str(error))
except Exception as error:
    tell(failed=reason(error))
finally:
    _leave()
