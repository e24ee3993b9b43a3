"""A process that carries out the runs sent to it, so that start-up is paid once. See `pool` for the other end."""

import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection


def _stop_when_orphaned() -> None:
    # The pool never writes to this pipe, and it closes when the pool dies, however that happens.
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def serve(connection: Connection) -> None:
    from filelock import Timeout

    from hypercube_bench.benchmark.errors import RunFailed
    from hypercube_bench.benchmark.runs.execute import execute

    while True:
        arguments = connection.recv()
        try:
            execute(*arguments)
            connection.send(("done", ""))
        except Timeout:
            connection.send(("busy", ""))
        except RunFailed as failure:
            connection.send(("failed", str(failure)))


if __name__ == "__main__":
    # Ctrl-C, and SLURM's warning of the time limit, reach every process. The pool passes them on as TERM.
    for number in (signal.SIGINT, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_stop_when_orphaned, daemon=True).start()
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        serve(Connection(int(sys.argv[1])))
    # Everything is on the disk, and unloading torch would take a second.
    sys.stdout.flush()
    os._exit(0)
