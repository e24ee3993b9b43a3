"""Bootstrap intervals. They are seeded, so the same records always give the same numbers."""

from collections.abc import Sequence

import numpy as np

RESAMPLES = 2_000
CONFIDENCE = 95
INTERVAL = (50 - CONFIDENCE / 2, 50 + CONFIDENCE / 2)


def _draws(count: int, seed: Sequence[int]) -> np.ndarray:
    # NumPy freezes RandomState's stream across its releases.
    return np.random.RandomState(seed).randint(count, size=(RESAMPLES, count))


def resampled_means(values: np.ndarray, seeds: Sequence[int]) -> np.ndarray:
    """(rows, seeds) -> (rows, RESAMPLES). Tables of one size share a seed's split, so rows share each draw."""
    shares = np.zeros((RESAMPLES, len(seeds)))
    np.add.at(shares, (np.arange(RESAMPLES)[:, None], _draws(len(seeds), seeds)), 1 / len(seeds))
    return values @ shares.T


def spearman(x: np.ndarray, y: np.ndarray) -> tuple[float, float, float]:
    """ρ, and its interval over resampled pairs. A resample in which either side is constant is left out."""
    from scipy.stats import rankdata

    rows = np.vstack([np.arange(len(x)), _draws(len(x), [0])])
    x_ranks, y_ranks = (rankdata(values[rows], axis=1) - (len(x) + 1) / 2 for values in (x, y))
    spread = np.linalg.norm(x_ranks, axis=1) * np.linalg.norm(y_ranks, axis=1)
    if not spread[0]:
        return np.nan, np.nan, np.nan
    rho, *resampled = (x_ranks * y_ranks).sum(axis=1)[spread > 0] / spread[spread > 0]
    low, high = np.percentile(resampled, INTERVAL)
    return rho, low, high
