"""The job behind `sync`."""

from typing import Any

import wandb

from hypercube_bench.benchmark.tracking.comparisons import Comparisons
from hypercube_bench.benchmark.tracking.content import Ended
from hypercube_bench.benchmark.tracking.target import Tracking
from hypercube_bench.benchmark.tracking.uploader.access import check_access
from hypercube_bench.benchmark.tracking.uploader.client import DIGEST, open_run, start_client
from hypercube_bench.benchmark.tracking.uploader.link import reason, tell
from hypercube_bench.benchmark.tracking.uploader.sending import Sender
from hypercube_bench.benchmark.tracking.uploader.stores import Server
from hypercube_bench.tasks.errors import InputError


def _panels(comparisons: Comparisons) -> dict[str, Any]:
    panels: dict[str, Any] = {name: wandb.Table(**table) for name, table in comparisons.tables.items()}
    accuracy, area = "accuracy_against_fraction", "area_against_h_star"
    return panels | {
        accuracy: wandb.plot.line(panels[accuracy], "fraction", "test_accuracy", "line", "Accuracy against fraction"),
        area: wandb.plot.scatter(panels[area], "h_star", "area", "Area against H*"),
    }


def _send_comparisons(server: Server, comparisons: Comparisons) -> bool:
    digests = {comparisons.id: comparisons.digest}
    if not server.lacks(digests):
        return False
    identity = {"id": comparisons.id, "group": comparisons.group, "name": f"{comparisons.group} leaderboard"}
    with open_run(server.tracking, job_type="leaderboard", **identity) as run:
        run.log(_panels(comparisons))
    # Tables travel as files, apart from the summary, so the digest waits until they are through.
    with open_run(server.tracking, job_type="leaderboard", **identity) as run:
        run.summary[DIGEST] = comparisons.digest
    if server.lost(digests):
        raise ConnectionError("The leaderboard was sent and did not arrive.")
    return True


def catch_up(tracking: Tracking, runs: list[Ended], comparisons: Comparisons | None) -> dict[str, Any]:
    # `wandb sync` uploads even when told to stay offline. We do not.
    if (mode := check_access(tracking)) != "online":
        raise InputError(f"W&B is set to {mode}, so nothing was uploaded; run this with WANDB_MODE=online.")
    start_client()
    server = Server(tracking)
    sender = Sender(tracking, server)
    try:
        uploaded = sender.send(runs, lambda done: tell(progress=done))
        compared = comparisons is not None and _send_comparisons(server, comparisons)
        trouble = sender.trouble()
    except Exception as error:
        trouble = reason(error)
    if trouble:
        raise ConnectionError(f"W&B did not take everything; the same command continues. {trouble}")
    return {"project": server.path, "uploaded": uploaded, "leaderboard_uploaded": compared}
