"""Past each limit of docs/limits.md comes a refusal that names it."""

import numpy as np
import pandas as pd
import pytest

import swar
import treed
from swar import Attributes, RuleRecommender
from treed import TreedClassifier, TreedRegressor, TreedSumClassifier, TreedSumRegressor

LOG = swar.Interactions.from_frame(
    pd.DataFrame({"user": [1, 1, 2], "item": [1, 2, 1], "event": "buy", "time": [1, 2, 3]}),
    event="event",
    time="time",
)
X = np.random.default_rng(0).normal(size=(202, 11))
Y = np.exp(X[:, 0])


def fitted(**options):
    return RuleRecommender(**options).fit(LOG)


def described(cells, **options):
    return Attributes.from_frame(pd.DataFrame({"item": [1], "a": [cells], "count": 2e9}), **options)


def a_sum():
    return TreedSumRegressor(n_chains=1, n_sweeps=4, n_trees=2, random_state=0).fit(X[:, :2], Y)


REFUSALS = {
    "n_jobs .* 1,024": lambda: fitted(n_jobs=1025),
    "max_antecedent .* 32": lambda: fitted(max_antecedent=33),
    "idf_power .* 5": lambda: fitted(idf_power=5.1),
    "similarity_power .* 10": lambda: fitted(similarity_power=11),
    "crowding_penalty .* 2": lambda: fitted(crowding_penalty=2.1),
    r"event_weights.* 1e\+09": lambda: fitted(event_weights={"buy": 2e9}),
    r"base_rate .* 1e\+06": lambda: fitted(base_rate=2e6),
    r"repeat_weight .* 1e\+06": lambda: fitted(repeat_weight=2e6),
    "reasons .* 100": lambda: fitted().recommend(reasons=101),
    r"boost.* 1e\+09": lambda: fitted().recommend(boost={1: 2e9}),
    "n .* 10,000,000": lambda: fitted().rules(n=10**7 + 1),
    "n_folds .* 100": lambda: swar.split_rolling(LOG, horizon=1, n_folds=101),
    "budget .* 100,000": lambda: swar.tune(LOG, budget=100_001),
    r"count.*(1e\+09|1,000,000,000)": lambda: described("x", weight="count"),
    "10,000": lambda: TreedRegressor().fit(np.zeros((2, 10_001)), [0, 1]),
    r"1e\+100": lambda: TreedRegressor().fit(X * 1e101, Y),
    r"1e\+15": lambda: TreedRegressor().fit(X, Y, np.full(len(Y), 1e14)),
    "max_bins .* 255": lambda: TreedRegressor(max_bins=256).fit(X, Y),
    "max_levels .* 254": lambda: TreedRegressor(max_levels=255).fit(X, Y),
    "max_leaves .* 1,024": lambda: TreedRegressor(max_leaves=1025).fit(X, Y),
    "n_chains .* 1,024": lambda: TreedRegressor(n_chains=1025).fit(X, Y),
    "n_steps .* 1,000,000,000,000": lambda: TreedRegressor(n_steps=10**12 + 1).fit(X, Y),
    "n_draws .* 1,000,000": lambda: TreedRegressor(n_draws=10**6 + 1).fit(X, Y),
    "101 .*100": lambda: TreedSumClassifier().fit(X, np.arange(len(X)) % 101),
    "11 terms.* a leaf can have 9": lambda: TreedClassifier(regress_on=None).fit(
        X, np.arange(len(X)) % 100
    ),
    "n_trees .* 10,000": lambda: TreedSumRegressor(n_trees=10_001).fit(X, Y),
    "n_sweeps .* 1,000,000,000": lambda: TreedSumRegressor(n_sweeps=10**9 + 1).fit(X, Y),
    "max_pairs .* 500": lambda: TreedSumRegressor(max_pairs=501).fit(X, Y),
    "max_cells .* 100,000": lambda: a_sum().rating_table(max_cells=100_001),
}


@pytest.mark.parametrize("words", REFUSALS)
def test_the_refusal_names_the_limit(words):
    with pytest.raises(ValueError, match=words):
        REFUSALS[words]()


@pytest.mark.parametrize("what", ["users", "items", "attributes", "features"])
def test_too_many_ids_are_refused(what, monkeypatch):
    monkeypatch.setattr("swar._core.MAX_RANKED", 4)
    log, many = pd.DataFrame({"user": [0] * 5, "item": 0}), pd.DataFrame({"a": list("vwxyz")})
    tables = {
        "attributes": {"item_attributes": many.assign(item=0)},
        "features": {"user_attributes": many.assign(user=0)},
    }
    if what not in tables:
        log[what.removesuffix("s")] = range(5)
    with pytest.raises(ValueError, match=f"{what}; the limit is 4"):
        RuleRecommender().fit(log, **tables.get(what, {}))


@pytest.mark.parametrize("cell", [[["x"], ["y"]], {"x": 1}, [{"x": 1}]])
def test_an_attribute_nests_one_list_deep(cell):
    with pytest.raises(TypeError, match="'a' must hold text, numbers or lists of them"):
        described(cell, columns="a")


def test_a_sheet_with_too_many_bands_is_refused():
    sheet = a_sum().rating_table().to_frame()[:2]
    cuts = pd.IntervalIndex.from_breaks([-np.inf, *range(300), np.inf])
    bands = sheet.iloc[[1] * len(cuts)].assign(band=cuts.astype(str))
    with pytest.raises(ValueError, match="255"):
        treed.RatingTable.from_frame(pd.concat([sheet[:1], bands]))
