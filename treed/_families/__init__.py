"""Response families. All that differs between two of them is in their classes."""

from treed._families.classes import Binomial, ClassShares, Multinomial
from treed._families.family import Family
from treed._families.numbers import NUMBER_FAMILIES

FAMILIES: dict[str, Family] = NUMBER_FAMILIES | {
    each.name: each for each in (Binomial(), Multinomial(), ClassShares())
}
