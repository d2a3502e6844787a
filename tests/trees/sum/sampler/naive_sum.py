"""The prior and posterior of a sum on a small grid, from their definitions."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from scipy import special, stats

from swar._common.tasks import Control
from treed._families import FAMILIES
from treed._sum.sampler.chain import RunningChain
from treed._sum.sampler.target import (
    SumLikelihood,
    SumPrior,
    SumRows,
    SumState,
    SumTarget,
    padded_floats,
)
from treed._sum.variables import Z_STEPS

FIXED = 1e9  # as degrees of freedom or a concentration, it holds a hyperparameter still
DISPERSION = 0.8


@dataclass(frozen=True)
class Grid:
    """Every combination of the variables' codes. A variable's last code may be missing values."""

    sizes: tuple[int, ...]
    categorical: tuple[int, ...] = ()
    missing: tuple[int, ...] = ()
    regressors: tuple[int, ...] = (0,)
    monotone: tuple[int, ...] = ()  # a sign for each of the first variables

    @property
    def cells(self):
        return np.array(list(itertools.product(*map(range, self.sizes))))

    def z(self, variable):
        codes = self.cells[:, variable]
        is_missing = (variable in self.missing) & (codes == self.sizes[variable] - 1)
        return np.where(is_missing, 0, codes - 0.75)

    def sign(self, variable):
        return self.monotone[variable] if variable < len(self.monotone) else 0

    def prior(self, **changes):
        kinds = (self.categorical, self.missing, self.regressors)
        variables = range(len(self.sizes))
        prior = SumPrior(
            flags=np.array([[at in kind for at in variables] for kind in kinds], np.uint8),
            monotone=np.array([self.sign(at) for at in variables], np.int8),
            max_interaction=2,
            pairs=None,
            variance_scale=0.15,
            variance_df=FIXED,
            split_prob=0.7,
            chance_concentration=FIXED,
            max_leaves=3,
            concentration=FIXED,
            regressor_share=0.3,
        )
        return replace(prior, **changes)

    def target(self, prior, family, y, weights, start, groupings=((),), variances=((0,),)):
        """`y`, `weights` and `start` are (repeats, cells)."""
        n_rows, repeats = y.size, len(y)
        width = -(-n_rows // 32) * 32
        codes, z = np.zeros((2, len(self.sizes), width))
        codes[:, :n_rows] = np.tile(self.cells.T, repeats)
        for at in self.regressors:
            z[at, :n_rows] = np.tile(self.z(at), repeats) * Z_STEPS
        sizes, levels = np.array(self.sizes, np.int32), np.zeros((0, width), np.int32)
        rows = SumRows(n_rows, codes.astype("u1"), z.astype("i1"), sizes, levels, len(sizes), sizes)
        y, weights, start = y.ravel(), weights.ravel(), start.ravel()
        given = FAMILIES[family].row_likelihood(y, weights, start, DISPERSION)
        if family == "gaussian":  # on its own scale, with a known variance
            given = replace(given, first=weights * (y - start), scale=1 / DISPERSION, unit=1.0)
        first, second = (padded_floats(x, (width,), n_rows) for x in (given.first, given.second))
        likelihood = SumLikelihood(**vars(replace(given, first=first, second=second)))
        return SumTarget(rows, likelihood, prior, list(groupings), np.array(variances, float))


def chain_of(target, n_trees):
    """An exact chain, once it has settled."""
    variables = list(range(len(target.rows.sizes)))
    settling = RunningChain(
        target, SumState.start(target, n_trees, variables), 0, Control(), is_settling=True
    )
    settling.kernel.advance(20, np.inf)
    return RunningChain(target, settling.state, 1, Control(), is_settling=False)


def simulate_response(family, predictors, random):
    mean = np.exp(predictors)
    return {
        "gaussian": lambda: random.normal(predictors),
        "poisson": lambda: random.poisson(mean),
        "negative_binomial": lambda: random.negative_binomial(2, 2 / (2 + mean)),
        "gamma": lambda: random.gamma(2, mean / 2),
        "tweedie": lambda: random.gamma(random.poisson(mean), 1),
        "binomial": lambda: random.random(mean.shape) < special.expit(predictors),
    }[family]().astype(float)


def log_density(family, y, eta):
    """But for terms that are free of the predictor."""
    mean, size = np.exp(eta), 1 / DISPERSION
    return {
        "gaussian": lambda: -size * (y - eta) ** 2 / 2,
        "poisson": lambda: size * (y * eta - mean),
        "negative_binomial": lambda: y * eta - (y + size) * np.log(mean + size),
        "gamma": lambda: -size * (eta + y / mean),
        "tweedie": lambda: -size * 2 * (y / np.sqrt(mean) + np.sqrt(mean)),
        "binomial": lambda: y * eta - np.log1p(mean),
    }[family]()


def allows(prior, variables):
    if len(variables) == 2 and prior.pairs is not None:
        return sorted(variables) in prior.pairs.tolist()
    return len(variables) <= prior.max_interaction


def choices(grid, prior, box):
    """`box` maps each variable on the path to the codes that reach the node."""
    return [
        at
        for at, size in enumerate(grid.sizes)
        if len(box.get(at, range(size))) > 1 and allows(prior, {*box, at})
    ]


def rules(grid, variable, codes):
    """Each set of codes that may go left, with its probability: a random order, and then a cut."""
    orders = [codes]
    if variable in grid.categorical:
        orders = list(itertools.permutations(codes))
    elif variable in grid.missing and codes[-1] == grid.sizes[variable] - 1:
        orders.append((codes[-1], *codes[:-1]))
    lefts = Counter(frozenset(order[:cut]) for order in orders for cut in range(1, len(codes)))
    return {left: count / lefts.total() for left, count in lefts.items()}


def structures(grid, prior, chances, weights, box, depth=0, most_leaves=None):
    """Each tree's leaves as boxes, with its probability."""
    most_leaves = most_leaves or prior.max_leaves
    chance = (depth < prior.max_depth) * chances[depth]
    yield [box], 1 - chance
    variables = choices(grid, prior, box) if most_leaves > 1 and chance else []
    for at in variables:
        codes = box.get(at, tuple(range(grid.sizes[at])))
        for left, share in rules(grid, at, codes).items():
            sides = [tuple(code for code in codes if (code in left) == side) for side in (1, 0)]
            below = [
                structures(
                    grid, prior, chances, weights, box | {at: side}, depth + 1, most_leaves - 1
                )
                for side in sides
            ]
            own = chance * share * weights[at] / sum(weights[other] for other in variables)
            for (first, p), (second, q) in itertools.product(*below):
                if len(first) + len(second) <= most_leaves:
                    yield first + second, own * p * q


def cells_in(grid, box):
    inside = np.ones(len(grid.cells), bool)
    for at, codes in box.items():
        inside &= np.isin(grid.cells[:, at], codes)
    return inside


def tree_priors(grid, prior):
    """By (regressor, shape). A shape is its leaves' (cells, whether it has a slope)."""
    found = Counter()
    chances = prior.split_prob / np.arange(1, 10) ** prior.depth_penalty
    for boxes, chance in structures(grid, prior, chances, np.ones(len(grid.sizes)), {}):
        for regressor in (None, *grid.regressors):
            shape = frozenset(
                (
                    tuple(cells_in(grid, box)),
                    regressor is not None
                    and allows(prior, {*box, regressor})
                    and not any(map(grid.sign, box)),
                )
                for box in boxes
            )
            found[regressor, shape] += chance
    return found


def draw_values(grid, prior, regressor, shape, seed):
    """(draws, cells) of a tree's values from the prior, and which draws are monotone."""
    columns = [np.array(cells, float) for cells, _ in sorted(shape)]
    columns += [np.array(cells) * grid.z(regressor) for cells, sloped in sorted(shape) if sloped]
    normal = stats.qmc.MultivariateNormalQMC(np.zeros(len(columns)), seed=seed).random(4096)
    values = np.random.default_rng(seed).permutation(normal) @ columns
    values *= math.sqrt(prior.variance_scale)
    is_monotone = np.ones(len(values), bool)
    for at, sign in enumerate(grid.monotone):
        along = np.moveaxis(values.reshape(-1, *grid.sizes), at + 1, 1)
        present = along[:, : grid.sizes[at] - (at in grid.missing)]
        is_monotone &= (sign * np.diff(present, axis=1) >= 0).reshape(len(values), -1).all(axis=1)
    return values, is_monotone


def sampled_trees(grid, draw):
    """Each tree's shape, and the sum's value in each cell."""
    shapes, total, start = {}, np.zeros(len(grid.cells)), 0
    passing = np.unpackbits(draw.codes.view(np.uint8), axis=1, bitorder="little").view(bool)
    cells = grid.cells
    for (tree, count), (level, slope) in zip(draw.places.tolist(), draw.values, strict=True):
        inside = np.ones(len(cells), bool)
        for at in range(start, start + count):
            inside &= passing[at, cells[:, draw.variables[at]]]
        total += inside * (level + (slope and slope * grid.z(draw.variables[start])))
        shapes.setdefault(tree, set()).add((tuple(inside), slope != 0))
        start += count
    return list(map(frozenset, shapes.values())), total
