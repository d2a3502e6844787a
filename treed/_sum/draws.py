"""Draws of a sum as plain arrays: leaves with their regions, intercepts and effects."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treed._arrays import Floats, Indices
from treed._sum.variables import Variables

MOST_CONDITIONS = 11  # of one leaf


@dataclass(frozen=True)
class Regions:
    """Distinct lists of conditions, each of which holds for a set of one variable's codes."""

    starts: NDArray[np.int64]  # (regions + 1,): where each one's conditions begin
    conditions: Indices
    variables: Indices  # (distinct conditions,)
    codes: NDArray[np.uint64]  # (distinct conditions, 4): a bit for each code


@dataclass(frozen=True)
class SumLeaves:
    """In its region a leaf adds level + slope · z, where z is of its first condition's variable."""

    regions: Indices
    slots: Indices  # draw · outputs + output
    levels: Floats
    slopes: Floats


@dataclass(frozen=True)
class Draws:
    """On the link scale. A grouping has an effect for each level or pair of levels."""

    intercepts: Floats  # (draws, outputs)
    regions: Regions
    leaves: SumLeaves
    groupings: list[Variables]
    effects: list[NDArray[Any]]  # for each grouping: (draws, outputs, its sizes)
    unit: float  # of the effects, which floats could not hold for every response

    def of_output(self, output: int) -> "Draws":
        draws, outputs = np.divmod(self.leaves.slots, np.int32(self.intercepts.shape[1]))
        leaves = SumLeaves(
            *(part[outputs == output] for part in vars(replace(self.leaves, slots=draws)).values())
        )
        effects = [effects[:, [output]] for effects in self.effects]
        return replace(
            self, intercepts=self.intercepts[:, [output]], leaves=leaves, effects=effects
        )

    @cached_property
    def mean(self) -> "Draws":
        """The posterior mean as one draw, with the leaves of each region merged."""
        n_draws, n_outputs = self.intercepts.shape
        leaves = self.leaves
        outputs = leaves.slots % n_outputs
        merged, keys = pd.factorize(leaves.regions.astype(np.int64) * n_outputs + outputs)
        regions, slots = (part.astype(np.int32) for part in np.divmod(keys, n_outputs))
        levels, slopes = (
            np.bincount(merged, x).astype(float) / n_draws for x in (leaves.levels, leaves.slopes)
        )
        return Draws(
            self.intercepts.mean(axis=0, keepdims=True),
            self.regions,
            SumLeaves(regions, slots, levels, slopes),
            self.groupings,
            [effects.mean(axis=0, dtype=np.float64, keepdims=True) for effects in self.effects],
            self.unit,
        )


def distinct_regions(
    lengths: Indices, variables: Indices, codes: NDArray[np.uint64]
) -> tuple[Regions, Indices]:
    """The regions of leaves whose conditions lie end to end, and each leaf's region."""
    keys = variables.astype(np.uint64) + 1  # the hash of 0 is 0
    for word in codes.T:
        keys = pd.util.hash_array(keys) ^ word
    conditions, first_conditions = _numbered(keys)
    starts = np.cumsum(lengths) - lengths
    places = np.arange(len(variables)) - np.repeat(starts, lengths)
    keys = pd.util.hash_array(2 * conditions.astype(np.uint64) + (places == 0) + 1)
    regions, first_leaves = _numbered(np.add.reduceat(keys, starts))
    is_first = np.zeros(len(lengths), dtype=bool)
    is_first[first_leaves] = True
    distinct = Regions(
        np.cumsum(np.r_[0, lengths[is_first]], dtype=np.int64),
        conditions[np.repeat(is_first, lengths)],
        variables[first_conditions],
        codes[first_conditions],
    )
    return distinct, regions


def _numbered(keys: NDArray[np.uint64]) -> tuple[Indices, NDArray[np.intp]]:
    """Each key's number in order of appearance, and where each number first appears."""
    numbers = pd.factorize(keys)[0].astype(np.int32)
    return numbers, np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))
