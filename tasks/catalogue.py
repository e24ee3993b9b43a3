"""The names of the built-in tasks. Free of NumPy, so that listing them is instant."""

DEFAULT_MODULUS = 97

MODULAR = {
    "add": "a + b",
    "sub": "a − b",
    "div": "a / b, undefined for b = 0",
    "mix": "a / b if b is odd, else a − b",
    "quad1": "a² + b²",
    "quad2": "a² + ab + b²",
    "quad3": "a² + ab + b² + a",
    "cube1": "a³ + ab",
    "cube2": "a³ + ab² + b",
}

PERMUTATION = {"": "a · b", "conj": "a · b · a⁻¹", "aba": "a · b · a"}

SUITE = {name: f"{formula} (mod {DEFAULT_MODULUS})" for name, formula in MODULAR.items()} | {
    f"s5{suffix}": f"{formula} in S5" for suffix, formula in PERMUTATION.items()
}

FAMILIES = {
    "add:6, cube2:23, ...": "a modular operation with another modulus",
    "s3, s4conj, s6aba, ...": "a permutation operation of another degree",
    "a4, a5, ...": "the alternating group of that degree",
    "c12, ...": "the cyclic group of that order",
    "d8, d10, ...": "the dihedral group of that order",
    "dic8, dic12, ...": "the dicyclic group of that order; dic8 is the quaternion group",
    "heis8, heis27, ...": "the Heisenberg group of that order, a cube",
    "c2xs3, c2xc2xc2, ...": "a direct product of groups",
}
