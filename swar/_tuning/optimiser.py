"""Bayesian optimisation in a box: a Gaussian process proposes points near the best so far.

A ranking metric is a smooth hill plus ripples from single users. The process treats the ripples
as noise and learns which coordinates matter, so it needs far fewer trials than a direct search.
Coordinates are scaled so that 1 is a step worth trying.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

POINTS_MODELLED = 150  # the best ones; the process costs the cube of this
TRIALS_BETWEEN_FITS = 8
CANDIDATES = 400
STEP_SIZES = (0.3, 0.7, 1.5)
COORDINATES_MOVED = 3  # on average
PRIOR_LENGTH, PRIOR_NOISE, PRIOR_SPREAD = 4.0, 0.01, 0.7  # log-normal priors


class Optimiser:
    """Call `propose` and `record` in turn. Higher scores are better."""

    def __init__(self, low: np.ndarray, high: np.ndarray, generator: np.random.Generator) -> None:
        self._low, self._high, self._generator = low, high, generator
        self._points: list[np.ndarray] = []
        self._scores: list[float] = []
        self._prior = np.log([*[PRIOR_LENGTH] * len(low), PRIOR_NOISE])
        self._log_scales = self._prior  # a length for each coordinate, then the noise

    def record(self, point: np.ndarray, score: float) -> None:
        self._points.append(point)
        self._scores.append(score)

    def propose(self, boldness: float) -> np.ndarray:
        """The nearby point with the highest mean plus `boldness` standard deviations."""
        best = np.argsort(-np.array(self._scores), kind="stable")[:POINTS_MODELLED]
        points, heights = np.array(self._points)[best], _heights(np.array(self._scores)[best])
        if len(self._scores) % TRIALS_BETWEEN_FITS == 0:
            self._fit_scales(points, heights)
        process = _Process(points, heights, self._log_scales)
        centre = points[process.predict(points)[0].argmax()]
        for _ in range(2):  # the second round refines the first, which lets more coordinates move
            candidates = self._near(centre)
            mean, deviation = process.predict(candidates)
            centre = candidates[(mean + boldness * deviation).argmax()]
        return centre

    def _near(self, centre: np.ndarray) -> np.ndarray:
        shape = (CANDIDATES, len(centre))
        moved = self._generator.random(shape) < COORDINATES_MOVED / len(centre)
        sizes = self._generator.choice(STEP_SIZES, (CANDIDATES, 1))
        steps = moved * sizes * self._generator.uniform(-1, 1, shape)
        return np.clip(centre + steps, self._low, self._high)

    def _fit_scales(self, points: np.ndarray, heights: np.ndarray) -> None:
        def loss(log_scales: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = _Process(points, heights, log_scales).negative_log_likelihood()
            offsets = (log_scales - self._prior) / PRIOR_SPREAD
            return value + offsets @ offsets / 2, gradient + offsets / PRIOR_SPREAD

        bounds = np.add.outer(self._prior, [-4, 4])
        self._log_scales = minimize(
            loss, self._log_scales, jac=True, bounds=bounds, options={"maxiter": 12}
        ).x


def _heights(scores: np.ndarray) -> np.ndarray:
    """Scores on a standard scale, with the worst compressed so that they do not rule the fit."""
    shortfalls = scores.max() - scores
    heights = -np.log1p(shortfalls / (np.median(shortfalls) or 1))
    return (heights - heights.mean()) / (heights.std() or 1)


class _Process:
    """A Gaussian process with a Matérn 5/2 kernel of unit variance."""

    def __init__(self, points: np.ndarray, heights: np.ndarray, log_scales: np.ndarray) -> None:
        self._lengths, self._noise = np.exp(log_scales[:-1]), np.exp(log_scales[-1])
        self._points, self._heights = points / self._lengths, heights
        self._distances = cdist(self._points, self._points)
        identity = np.eye(len(points))
        factor = cho_factor(_matern(self._distances) + self._noise * identity)
        self._half_log_determinant = np.log(factor[0].diagonal()).sum()
        self._precision = cho_solve(factor, identity)
        self._weights = self._precision @ heights

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and standard deviation."""
        covariances = _matern(cdist(points / self._lengths, self._points))
        variances = 1 - (covariances @ self._precision * covariances).sum(axis=1)
        return covariances @ self._weights, np.sqrt(np.maximum(variances, 0))

    def negative_log_likelihood(self) -> tuple[float, np.ndarray]:
        """With its gradient in the log scales: ½ tr((K⁻¹ − ααᵀ) ∂K)."""
        residual = self._precision - np.outer(self._weights, self._weights)
        scaled = np.sqrt(5) * self._distances
        slopes = residual * (5 / 3) * (1 + scaled) * np.exp(-scaled)
        points = self._points
        by_length = slopes.sum(axis=1) @ points**2 - (slopes @ points * points).sum(axis=0)
        gradient = np.append(by_length, self._noise * residual.trace() / 2)
        return self._heights @ self._weights / 2 + self._half_log_determinant, gradient


def _matern(distances: np.ndarray) -> np.ndarray:
    scaled = np.sqrt(5) * distances
    return (1 + scaled + scaled**2 / 3) * np.exp(-scaled)
