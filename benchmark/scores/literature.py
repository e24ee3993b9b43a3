"""Figures that others published, for comparison. Nothing here enters a score."""

# In steps: that of Power et al. (2022), and the default of main.py in ironjr/grokfast.
BUDGETS = {"transformer": 100_000, "grokfast": 300_000}

# H* per cell, read off tasks_vs_loss.pdf in the HyperCube author's repository, benhuh/DeepTensorFactorization4GroupRep.
H_STAR = {
    "add": 3.013, "sub": 3.018, "div": 3.021, "mix": 6.386, "quad1": 3.023, "quad2": 18.574, "quad3": 18.569,
    "cube1": 14.495, "cube2": 22.889, "s5": 3.068, "s5conj": 3.078, "s5aba": 9.379,
}  # fmt: skip

# Steps to solve S5, by training fraction. HyperCube's are to 100%, read off S5_slow.pdf in that repository. The
# Transformer's are to 99%, read off a raster plot of Power et al.'s results, and good to about 5%.
S5_STEPS: dict[str, dict[float, float]] = {
    "hypercube": {
        0.16: 739.6, 0.18: 466.2, 0.2: 343, 0.25: 198.4, 0.3: 133.6, 0.35: 98.8, 0.4: 77, 0.45: 63, 0.5: 53, 0.55: 45,
        0.6: 39, 0.65: 35, 0.7: 31, 0.75: 29, 0.8: 25.6,
    },
    "hypercube-se": {
        0.05: 634.2, 0.06: 253.8, 0.08: 121.4, 0.1: 77.8, 0.12: 56.2, 0.14: 44.2, 0.16: 35, 0.2: 26.2, 0.25: 19,
        0.3: 15.4, 0.35: 13, 0.4: 11, 0.45: 11, 0.5: 9, 0.55: 9, 0.6: 9,
    },
    "transformer": {
        0.26: 402_000, 0.27: 379_000, 0.28: 256_000, 0.29: 158_000, 0.3: 112_000, 0.31: 99_400, 0.32: 53_900,
        0.33: 61_500, 0.34: 48_200, 0.35: 28_800, 0.4: 24_300, 0.45: 24_700, 0.5: 13_700, 0.55: 18_700, 0.6: 14_300,
        0.65: 7_650, 0.7: 6_560, 0.75: 4_060, 0.8: 2_840,
    },
}  # fmt: skip
S5_TO_100 = ("hypercube", "hypercube-se")
