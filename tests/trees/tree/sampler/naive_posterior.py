"""The posterior over trees, from its definition: slow, plain and independent of the kernels."""

import itertools
from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import optimize, special, stats

from treed import _families
from treed._arrays import MISSING_CODE
from treed._families.family import LeafPrior
from treed._tree.posterior import Posterior, Settings, TrainingData

FAMILIES = [
    "gaussian", "dirichlet", "binomial", "poisson", "negative_binomial", "gamma", "multinomial"
]  # fmt: skip
# A tree is None for a leaf, or (variable, the codes that go left, left tree, right tree).
NaiveTree = tuple | None


def simulate_training_data(
    family: str,
    codes: np.ndarray,
    *,
    categorical: tuple[int, ...] = (),
    n_regressors: int = 1,
    effect: float = 0.5,
    weighted: bool = False,
    seed: int = 0,
) -> TrainingData:
    """A response whose slopes and level change with the first variable's code."""
    random = np.random.default_rng(seed)
    n_rows = codes.shape[1]
    regressors = random.normal(size=(n_rows, n_regressors))
    has_classes = family in ("multinomial", "dirichlet")
    offset = np.zeros(n_rows) if has_classes else random.normal(size=n_rows) / 5
    slope_part = regressors.sum(axis=1) / np.sqrt(max(n_regressors, 1))
    predictor = offset + effect * np.where(codes[0] == 0, slope_part, 1 - slope_part)
    mean = np.exp(predictor)
    response = {
        "gaussian": lambda: random.normal(predictor),
        "poisson": lambda: random.poisson(mean),
        "negative_binomial": lambda: random.negative_binomial(2, 2 / (2 + mean)),
        "gamma": lambda: random.gamma(2, mean / 2),
        "binomial": lambda: random.random(n_rows) < special.expit(predictor),
    }.get(family, lambda: np.digitize(random.logistic(predictor), [-0.5, 1]))()
    return TrainingData(
        family=_families.FAMILIES[family],
        codes=codes.astype(np.uint8),
        n_codes=np.array([row[row != MISSING_CODE].max() + 1 for row in codes], dtype=np.int32),
        is_categorical=np.isin(np.arange(len(codes)), categorical),
        regressors=regressors[:, : 0 if family == "dirichlet" else None],
        response=response.astype(float),
        weights=random.choice([0.5, 1, 2], n_rows) if weighted else np.ones(n_rows),
        offset=offset,
        n_classes=3 if has_classes else 0,
    )


def log_densities(family: str, y: np.ndarray, predictor: np.ndarray, dispersion: float):
    """Each row's log likelihood; `predictor` is (rows, outputs)."""
    if family == "multinomial":
        return special.log_softmax(predictor, axis=1)[np.arange(len(y)), y.astype(int)]
    eta, size = predictor[:, 0], 1 / dispersion
    if family == "binomial":
        return special.log_expit(np.where(y == 1, eta, -eta))
    if family == "poisson":
        return stats.poisson._logpmf(y, np.exp(eta)) / dispersion
    if family == "gamma":
        return stats.gamma._logpdf(y * size / np.exp(eta), size) - eta + np.log(size)
    return stats.nbinom._logpmf(y, size, size / (size + np.exp(eta)))


class NaiveLeaf:
    def __init__(self, data: TrainingData, prior: LeafPrior, rows: np.ndarray) -> None:
        self.family, self.n_classes, self.prior = data.family.name, data.n_classes, prior
        self.terms = np.column_stack([np.ones(len(rows)), data.regressors[rows]])
        self.y, self.weights = data.response[rows], data.weights[rows]
        self.offset = data.offset[rows]
        self.scales = np.array([prior.intercept_scale] + [prior.scale] * data.regressors.shape[1])

    def log_joint(self, parameters: np.ndarray) -> float:
        """Log likelihood plus log prior; a leaf's own log φ comes last."""
        prior = self.prior
        coefficients = parameters[: prior.mean.size].reshape(prior.mean.shape)
        scales = self.scales / np.sqrt(2 if self.family == "multinomial" else 1)
        total = (stats.norm._logpdf((coefficients - prior.mean) / scales) - np.log(scales)).sum()
        dispersion = prior.dispersion
        if prior.dispersion_by_leaf:
            dispersion = np.exp(parameters[-1])
            total += stats.norm._logpdf(parameters[-1] - np.log(prior.dispersion))
        predictor = self.offset[:, None] + self.terms @ coefficients.T
        return total + self.weights @ log_densities(self.family, self.y, predictor, dispersion)

    def mode_and_hessian(self) -> tuple[np.ndarray, np.ndarray]:
        start = self.prior.mean.ravel()
        if self.prior.dispersion_by_leaf:
            start = np.append(start, np.log(self.prior.dispersion))
        mode = optimize.minimize(
            lambda at: -self.log_joint(at), start, jac="3-point", options={"gtol": 1e-6}
        ).x
        steps = 5e-4 * np.eye(len(mode))
        hessian = np.zeros_like(steps)
        for i, j in itertools.combinations_with_replacement(range(len(mode)), 2):
            hessian[i, j] = hessian[j, i] = -sum(
                a * b * self.log_joint(mode + a * steps[i] + b * steps[j])
                for a, b in itertools.product([-1, 1], repeat=2)
            ) / (4 * 5e-4**2)
        return mode, hessian

    def log_marginal_likelihood(self) -> float:
        if self.family == "dirichlet":
            counts = 1 + np.bincount(self.y.astype(int), self.weights, self.n_classes)
            log_beta = special.gammaln(counts).sum() - special.gammaln(counts.sum())
            return log_beta + special.gammaln(self.n_classes)
        if self.family == "gaussian":
            return self._multivariate_t()
        mode, hessian = self.mode_and_hessian()
        return self.log_joint(mode) - np.linalg.slogdet(hessian / (2 * np.pi))[1] / 2

    def _multivariate_t(self) -> float:
        """The density of the responses themselves. A weight divides a row's variance here, so the
        normalising terms are put right for a row that counts `weight` times."""
        df, squares = self.prior.sigma_df, self.prior.sigma_df * self.prior.sigma_scale
        residual = self.y - self.offset - self.terms @ self.prior.mean[0]
        shape = np.diag(1 / self.weights) + (self.terms * self.scales**2) @ self.terms.T
        n = self.weights.sum()
        log_determinant = np.linalg.slogdet(shape)[1] + np.log(self.weights).sum()
        return (
            special.gammaln((df + n) / 2)
            - special.gammaln(df / 2)
            - (n * np.log(np.pi * squares) + log_determinant) / 2
            - (df + n) / 2 * np.log1p(residual @ np.linalg.solve(shape, residual) / squares)
        )


def rules_of(data: TrainingData, variable: int, available: tuple[int, ...]) -> list[frozenset]:
    first, rest = available[0], available[1:]
    if data.is_categorical[variable]:
        subsets = (itertools.combinations(rest, size) for size in range(len(rest)))
        rules = [frozenset((first, *subset)) for subset in itertools.chain(*subsets)]
    else:
        rules = [frozenset(range(cut + 1)) for cut in available[:-1]]
    if (data.codes[variable] == MISSING_CODE).any():
        rules += [rule | {MISSING_CODE} for rule in rules]
    return rules


def enumerate_trees(
    data: TrainingData, settings: Settings, prior: LeafPrior
) -> dict[NaiveTree, tuple[float, float]]:
    """Every possible tree, with its log prior and log marginal likelihood."""

    @cache
    def score(rows: tuple[int, ...]) -> float:
        return NaiveLeaf(data, prior, np.array(rows)).log_marginal_likelihood()

    def subtrees(rows: np.ndarray, available: list, depth: int, max_leaves: int) -> Iterator[tuple]:
        if data.weights[rows].sum() < settings.min_samples_leaf:
            return
        variables = [index for index, codes in enumerate(available) if len(codes) > 1]
        can_split = bool(variables) and depth != settings.max_depth
        chance = can_split * settings.split_prob * (1 + depth) ** -settings.depth_penalty
        yield None, 1, np.log1p(-chance), score(tuple(rows))
        for variable in variables if can_split and max_leaves > 1 else []:
            rules = rules_of(data, variable, available[variable])
            log_rule = np.log(chance / len(variables) / len(rules))
            for rule in rules:
                sides = []
                for is_left in (True, False):
                    narrowed = list(available)
                    narrowed[variable] = [c for c in available[variable] if (c in rule) == is_left]
                    kept = rows[np.isin(data.codes[variable, rows], list(rule)) == is_left]
                    sides.append(subtrees(kept, narrowed, depth + 1, max_leaves - 1))
                for left, right in itertools.product(*sides):
                    size, log_prior, evidence = np.add(left[1:], right[1:])
                    if size <= max_leaves:
                        yield (
                            (variable, rule, left[0], right[0]),
                            size,
                            log_prior + log_rule,
                            evidence,
                        )

    everything = [list(range(count)) for count in data.n_codes]
    trees = subtrees(np.arange(len(data.response)), everything, 0, settings.max_leaves or 99)
    return {tree: (log_prior, evidence) for tree, _, log_prior, evidence in trees}


def naive_trees(posterior: Posterior) -> list[NaiveTree]:
    """The sampler's distinct trees, in the form that `enumerate_trees` uses."""
    trees = posterior.trees

    def read(start: int, node: int) -> NaiveTree:
        if trees.variable[node] < 0:
            return None
        left = np.flatnonzero(np.unpackbits(trees.left_codes[node], bitorder="little"))
        children = read(start, node + 1), read(start, start + trees.right[node])
        return int(trees.variable[node]), frozenset(left.tolist()), *children

    return [read(start, start) for start in trees.starts[:-1]]
