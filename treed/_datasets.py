"""Simulated data with a known tree behind it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from swar._common.options import check_int
from treed._arrays import Floats
from treed._estimator.options import Seed, seed_from

TALK_VISITS = 34_585


@dataclass(frozen=True)
class Segment:
    """A leaf of the true tree: its rule, and its log odds of buying."""

    rule: str
    intercept: float
    slopes: dict[str, float]


CLICKSTREAM_TREE = (
    Segment("total_pages <= 5.5", -7.0, {"past_purchases": 1.1, "repeat_product_pages": 1.2}),
    Segment(
        "total_pages > 5.5 and past_visits <= 0.5",
        -4.9,
        {"unique_product_pages": 0.25, "seconds_per_page": 0.018, "search_pages": -0.5,
         "info_pages": 0.5},
    ),
    Segment(
        "total_pages > 5.5 and past_visits > 0.5",
        -2.5,
        {"past_purchases": 0.8, "repeat_product_pages": 0.45, "unique_product_pages": -0.3,
         "search_pages": 0.35, "days_since_visit": -0.06},
    ),
)  # fmt: skip


def simulate_clickstream(
    *, n_visits: int = TALK_VISITS, random_state: Seed = None
) -> tuple[pd.DataFrame, pd.Series]:
    """Simulate visits to an online shop: 23 variables, and whether each visitor `bought`.

    Under 2% buy. The truth is a tree with three leaves (short visits, long first visits and long
    return visits) and another logistic regression in each. Most variables have no effect.

    Parameters
    ----------
    n_visits : int
        The number of rows.
    random_state : int, NumPy generator or None
        The seed.

    Returns
    -------
    visits : DataFrame
    bought : Series

    Examples
    --------
    >>> visits, bought = treed.simulate_clickstream(n_visits=100, random_state=0)
    >>> visits.shape
    (100, 23)
    """
    n_visits = check_int("n_visits", n_visits, minimum=1)
    generator = np.random.default_rng(seed_from(random_state))
    visits = pd.DataFrame(_pages(generator, n_visits) | _visitors(generator, n_visits))
    bought = generator.random(n_visits) < purchase_probability(visits)
    return visits, pd.Series(bought, name="bought")


def purchase_probability(visits: pd.DataFrame) -> Floats:
    """The true probability that each simulated visit ends in a purchase."""
    log_odds = np.empty(len(visits))
    for segment in CLICKSTREAM_TREE:
        inside = visits.eval(segment.rule).to_numpy()
        effects = visits.loc[inside, list(segment.slopes)] @ pd.Series(segment.slopes)
        log_odds[inside] = segment.intercept + effects
    return expit(log_odds)


def _pages(generator: np.random.Generator, n_visits: int) -> dict[str, Any]:
    """What happened in the visit. Pages of each kind rise with the visitor's interest."""
    interest = generator.gamma(1.6, 1 / 1.6, n_visits)
    mean_pages = {
        "home_pages": 0.4, "search_pages": 0.6, "info_pages": 0.3, "brand_pages": 0.3,
        "unique_category_pages": 0.8, "repeat_category_pages": 0.3,
        "unique_product_pages": 1.3, "repeat_product_pages": 0.4,
    }  # fmt: skip
    pages = {
        name: generator.poisson(mean * interest * generator.gamma(3, 1 / 3, n_visits))
        for name, mean in mean_pages.items()
    }
    pages["home_pages"] += 1
    return {
        "total_pages": sum(pages.values()),
        "seconds_per_page": generator.gamma(2.5, 12, n_visits).round(),
        **pages,
        "unique_brands": generator.binomial(pages["unique_product_pages"], 0.6),
        "mean_price_viewed": generator.lognormal(3.3, 0.5, n_visits).round(),
    }


def _visitors(generator: np.random.Generator, n_visits: int) -> dict[str, Any]:
    """What was known before the visit."""
    returning = generator.random(n_visits) < 0.35
    past_visits = returning * generator.geometric(0.35, n_visits)
    return {
        "past_visits": past_visits,
        "past_purchases": generator.binomial(past_visits, 0.1),
        "past_pages": generator.poisson(2 * past_visits),
        "past_searches": generator.poisson(0.6 * past_visits),
        "days_since_visit": returning * (generator.geometric(1 / 14, n_visits) - 1),
        "hour": generator.integers(0, 24, n_visits),
        "week": generator.integers(1, 27, n_visits),
        "weekend": generator.binomial(1, 2 / 7, n_visits),
        "saw_promotion": generator.binomial(1, 0.2, n_visits),
        "referrer": generator.choice(["direct", "search", "ad"], n_visits, p=[0.5, 0.35, 0.15]),
        "region": generator.choice(["east", "central", "west"], n_visits),
    }
