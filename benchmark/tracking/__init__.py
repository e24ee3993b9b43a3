"""Mirroring stored runs to Weights & Biases. Only `uploader`, which has a process of its own, imports wandb."""
