"""From a built-in task's name to its table."""

import re
from functools import reduce

from hypercube_bench.tasks import catalogue, groups
from hypercube_bench.tasks.modular import modular_table
from hypercube_bench.tasks.table import Table

_GROUP = rf"({'|'.join(groups.FAMILIES)})([0-9]{{1,18}})"


def named_table(name: str) -> Table | None:
    """The built-in task of that name, or None if there is none. Two spellings of a task get one name."""
    name = name.strip().lower()
    if match := re.fullmatch(rf"({'|'.join(catalogue.MODULAR)})(?::(-?[0-9]{{1,18}}))?", name):
        operation, modulus = match[1], int(match[2] or catalogue.DEFAULT_MODULUS)
        canonical = operation if modulus == catalogue.DEFAULT_MODULUS else f"{operation}:{modulus}"
        return modular_table(canonical, operation, modulus)
    if match := re.fullmatch(r"s([0-9]{1,18})(conj|aba)", name):
        return groups.sandwich(name, groups.FAMILIES["s"](name, int(match[1])), invert=match[2] == "conj")
    if re.fullmatch(rf"{_GROUP}(x{_GROUP})*", name):
        factors = (groups.FAMILIES[family](family + number, int(number)) for family, number in re.findall(_GROUP, name))
        return reduce(groups.direct_product, factors)
    return None
