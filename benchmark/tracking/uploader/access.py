"""What wandb's variables and settings files allow, found without the network."""

from typing import Literal

import wandb
from wandb.sdk import wandb_setup
from wandb.sdk.lib import wbauth

from hypercube_bench.benchmark.tracking.target import Tracking
from hypercube_bench.benchmark.tracking.uploader.link import reason
from hypercube_bench.tasks.errors import InputError


def check_access(tracking: Tracking) -> Literal["online", "offline", "disabled"]:
    """wandb's mode. Raises InputError for a bad name, a bad setting or a missing key."""
    try:
        wandb.Settings(project=tracking.project, entity=tracking.entity)
        # wandb.setup() would start the service, and wandb.login() may prompt, call the server and write the key.
        settings = wandb_setup.singleton().settings
        if settings.mode == "disabled":
            return "disabled"
        if settings.mode in ("offline", "dryrun"):
            return "offline"
        credentials = wbauth.authenticate_session(host=settings.base_url, source="hypercube", prompt=False)
    except (wandb.Error, ValueError) as error:
        raise InputError(f"W&B: {reason(error)}") from None
    if credentials is None:
        raise InputError(
            f"There is no W&B key for {settings.base_url}; run `wandb login`, set WANDB_API_KEY, "
            "or set WANDB_MODE=offline and upload later with `hypercube sync`."
        )
    return "online"
