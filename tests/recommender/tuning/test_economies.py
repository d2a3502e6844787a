"""Among settings that validation cannot tell apart, the search takes the least work."""

import numpy as np
import pandas as pd
import pytest

import swar
from recommender.naive import simulated_log
from swar._data.attribute_table import NO_TABLES
from swar._data.interactions import as_log
from swar._evaluation.metrics import Metric
from swar._models.fitting import fitted_state
from swar._scoring import scorer
from swar._tuning.economies import economise
from swar._tuning.trials import Trials
from swar._tuning.validation import validation_folds


def work_of(model):
    state = fitted_state(model)
    return state.scorer.work(state.queries(None, "raise", None)[1])


def clubs():
    """Each of 3 clubs has 6 items, and any few members point to the one that another lacks.
    Items of their own keep the members' votes from tying."""
    rows = [(user, 10 * (user % 3) + item) for user in range(600) for item in range(6)]
    rows += [(user, 100 * user + 99 - own) for user in range(600) for own in range(user % 7)]
    return pd.DataFrame(rows, columns=["user", "item"])


def trials_on(frame):
    folds = validation_folds(as_log(frame), "random", None, True, np.random.default_rng(0))
    metric = Metric.parse("ndcg@5")
    return Trials(swar.RuleRecommender(), folds, NO_TABLES, metric, exclude_seen=True)


@pytest.mark.parametrize("sample", [None, 2])
def test_work_counts_what_the_queries_walk(sample):
    log = swar.Interactions.from_frame(simulated_log(0, events=None))
    x = log.to_matrix()[0].toarray() > 0
    voters = (x @ x.T) & ~np.eye(len(x), dtype=bool)
    holders, votes = (x.sum(axis=0) ** 2).sum(), (voters @ x.sum(axis=1)).sum()
    plain = scorer.HOLDER_COST * holders + votes
    assert work_of(swar.RuleRecommender().fit(log)) == plain
    crowd = scorer.EXACT_CROWD_COST * votes
    if sample:
        crowd = scorer.SAMPLED_CROWD_COST * (voters @ x.sum(axis=1).clip(max=sample)).sum()
    model = swar.RuleRecommender(crowding_penalty=1, crowding_sample=sample).fit(log)
    assert work_of(model) == plain + crowd


def test_of_equal_scores_the_least_work_wins():
    trials = trials_on(clubs())
    settings = [{"crowding_penalty": 0.5}, {"max_neighbors": 99}, {"sequence_floor": 0}]
    assert len({trials.score(options) for options in settings}) == 1
    assert trials.best() == settings[0] and trials.cheapest() == settings[1]


def test_a_cheap_setting_that_scores_worse_is_passed_over():
    trials = trials_on(simulated_log(0, users=400, items=80, rows=6000, events=None))
    assert trials.score({"max_neighbors": None}) > trials.score({"max_neighbors": 1})
    assert not trials.last_ties() and trials.cheapest() == {"max_neighbors": None}


def test_the_last_trials_descend_while_nothing_is_lost():
    trials = trials_on(clubs())
    trials.score({"crowding_penalty": 0.5, "crowding_sample": 64, "max_neighbors": 100})
    assert len(list(economise(trials))) == len(trials.scores) - 1 <= 7
    assert trials.settings[1]["crowding_sample"] is None
    assert trials.settings[-1]["max_neighbors"] == 12


def test_tuning_returns_a_cheaper_model_than_its_best_trial_needed():
    tuned = swar.tune(clubs(), metric="ndcg@5", budget=21)
    scores = tuned.tuning_["ndcg@5"]
    assert len(scores) == 21 and scores[0] >= 0.995 * scores.max()
    assert work_of(tuned) < work_of(swar.RuleRecommender().fit(clubs()))


@pytest.mark.parametrize("fixed", [{"crowding_sample": None}, {"max_neighbors": 500}], ids=str)
def test_a_fixed_option_is_not_economised(fixed):
    tuned = swar.tune(clubs(), metric="ndcg@5", budget=21, crowding_penalty=0.5, **fixed)
    assert tuned.get_params().items() >= fixed.items() and not fixed.keys() & set(tuned.tuning_)
