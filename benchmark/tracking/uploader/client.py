"""Writing one run with wandb."""

import os
from typing import Any

import wandb
from wandb.sdk import wandb_setup

from hypercube_bench.benchmark.tracking.content import CURVE, Ended, Subject
from hypercube_bench.benchmark.tracking.target import Tracking
from hypercube_bench.benchmark.tracking.uploader.link import SCRATCH

# The summary's key for a hash of its contents. It is sent last, so a run that shows it has arrived whole.
DIGEST = "sync_digest"
PATIENCE_SECONDS = 60
SETTINGS: dict[str, Any] = {
    # Without this, a second init hands back the run that is open.
    "reinit": "create_new",
    "init_timeout": PATIENCE_SECONDS,
    "finish_timeout": PATIENCE_SECONDS,
    "finish_timeout_raises": True,
    # Only when given a callback does finish() wait until the run's local file is whole.
    "backup_sync_dir_fn": lambda _: None,
    "table_raise_on_max_row_limit_exceeded": True,
    "silent": True,
    "symlink": False,
    # Copies of the config and the summary, which would cost further requests.
    "ignore_globs": ("config.yaml", "wandb-summary.json"),
    # Nothing of the machine, the code or the console.
    "program": "hypercube",
    "console": "off",
    "save_code": False,
    "disable_code": True,
    "disable_git": True,
    "label_disable": True,
    "sagemaker_disable": True,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_disable_viewer": True,
    "x_save_requirements": False,
}


def start_client() -> None:
    """Call this after check_access, which reads the user's settings from the folders that this leaves."""
    # wandb uploads any config-defaults.yaml in the working folder, and makes a folder for each run that it lists.
    os.chdir(SCRATCH)
    os.environ["WANDB_DIR"] = str(SCRATCH)
    wandb.setup(wandb.Settings(root_dir=str(SCRATCH), **SETTINGS))


def open_run(tracking: Tracking, **identity: Any) -> wandb.Run:
    online = wandb_setup.singleton().settings.mode not in ("offline", "dryrun")
    return wandb.init(project=tracking.project, entity=tracking.entity, resume="allow" if online else None, **identity)


class Writer:
    """An open W&B run. It goes on from the last step that the server has, whoever sent that."""

    def __init__(self, tracking: Tracking, subject: Subject) -> None:
        self.subject = subject
        self.run = open_run(
            tracking,
            id=subject.id,
            name=subject.name,
            group=subject.group,
            job_type=subject.kind,
            config=subject.config,
        )
        self.next_step = self.run.step
        self.run.define_metric(f"{CURVE}*", summary="none")

    def add_points(self, finished: bool) -> None:
        for point in self.subject.points(finished):
            if (step := point.pop("step")) >= self.next_step:
                row = {CURVE + key: value for key, value in point.items() if value is not None}
                self.run.log(row, step=step, commit=True)
                self.next_step = step + 1

    def _replace_summary(self, summary: dict[str, Any]) -> None:
        # None removes a key, so nothing stays of an earlier attempt.
        earlier = dict.fromkeys(key for key in self.run.summary.keys() if not key.startswith("_"))  # noqa: SIM118
        self.run.summary.update(earlier | summary)

    def show_progress(self) -> None:
        self.add_points(finished=False)
        self._replace_summary({"outcome": "unfinished"})

    def conclude(self, ended: Ended) -> None:
        self.add_points(ended.finished)
        self._replace_summary(ended.summary | {DIGEST: ended.digest})
        self.run.finish(exit_code=0 if ended.finished else 1)

    def leave_unfinished(self) -> None:
        self.show_progress()
        self.run.finish(exit_code=1)
