"""Response families. All that differs between two of them is in their classes."""

from treed._families.classes import Binomial, ClassShares, Multinomial
from treed._families.family import Family
from treed._families.numbers import NUMBER_FAMILIES
from treed._families.proportions import Successes

# By their names in model files.
FAMILIES: dict[str, Family] = {
    each.name: each
    for each in (*NUMBER_FAMILIES.values(), Successes(), Binomial(), Multinomial(), ClassShares())
}
