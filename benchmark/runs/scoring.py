"""Counting wrong cells exactly, while scoring no more of them than the question needs."""

import math

import torch
from torch import Tensor

from hypercube_bench.models.base import Scorer

SAMPLE_CELLS = 256


class CellSet:
    """Shuffled rows (a, b, a ∘ b). The first few are a fixed random sample, which the curves follow."""

    def __init__(self, cells: Tensor) -> None:
        self.total = len(cells)
        self._sample, rest = cells[:SAMPLE_CELLS], cells[SAMPLE_CELLS:]
        # Cells of one column are cheapest to score together.
        self._rest = rest[rest[:, 1].argsort(stable=True)]

    @staticmethod
    def _wrong(predict: Scorer, cells: Tensor) -> Tensor:
        return predict(cells[:, 0], cells[:, 1]) != cells[:, 2]

    def errors(self, predict: Scorer, allowed: float = math.inf) -> tuple[int, float]:
        """The number of wrong cells, or any number above `allowed` if it is; and the accuracy on the sample."""
        count = int(self._wrong(predict, self._sample).sum())
        sample_accuracy = 1 - count / len(self._sample)
        start, verdicts = 0, []
        while count <= allowed and start < len(self._rest):
            stop = 3 * start + SAMPLE_CELLS
            verdicts.append(self._wrong(predict, self._rest[start:stop]))
            count, start = count + int(verdicts[-1].sum()), stop
        if verdicts:
            # Cells that are wrong now will most likely settle the next question too, so they go first.
            wrong_first = torch.cat(verdicts).logical_not().argsort(stable=True)
            self._rest[:start] = self._rest[wrong_first]
        return count, sample_accuracy
