import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.optimize import approx_fprime

import swar
from recommender.naive import simulated_log
from swar._data.interactions import as_interactions, as_log
from swar._tuning.optimiser import Optimiser, _Process
from swar._tuning.search_space import SearchSpace
from swar._tuning.validation import validation_folds

pytestmark = pytest.mark.filterwarnings("error")


def log_with_idle_views(users=300, groups=10):
    """People buy within their group's items, and view another group's."""
    generator = np.random.default_rng(0)
    own, other = generator.integers(groups, size=(2, users)) * 100
    rows = [
        (user, group[user] + item, event)
        for user in range(users)
        for group, event, count in ((other, "view", 9), (own, "buy", 4))
        for item in generator.choice(12, count, replace=False)
    ]
    return pd.DataFrame(rows, columns=["user", "item", "event"])


def test_tuning_finds_the_order_in_a_log_of_episodes():
    generator = np.random.default_rng(0)
    first_episodes = generator.integers(40, size=200)
    rows = [(user, first + at, at) for user, first in enumerate(first_episodes) for at in range(6)]
    train, test = swar.split_last(pd.DataFrame(rows, columns=["user", "item", "time"]), n=1)
    tuned, plain = swar.tune(train, budget=12), swar.RuleRecommender().fit(train)
    scores = [swar.evaluate(model, test, metrics="mrr@5")["mrr@5"] for model in (plain, tuned)]
    assert scores[0] < 0.8 and scores[1] > 0.9


def test_the_default_budget_follows_the_options_left_to_search():
    frame = simulated_log(0, events=None)[["user", "item"]]
    model = swar.tune(frame, similarity=None, base_rate=0, crowding_penalty=0, max_neighbors=None)
    searched = ["adjustment", "support_power", "vote_penalty", "popularity_penalty"]
    assert list(model.tuning_) == ["trial", "ndcg@20", *searched]
    assert len(model.tuning_) == 20


def test_purchases_come_to_outweigh_idle_views():
    model = swar.tune(log_with_idle_views(), target_events=["buy"], metric="recall@5")
    assert model.event_weights["buy"] > 2 and model.tuning_["weight of buy"][0] == 1
    assert model.target_events == ["buy"]


def test_trials_score_as_evaluate_does_and_the_best_is_fitted_on_everything():
    frame = simulated_log(0, users=60, rows=600)
    train, test = swar.split_last(frame)
    test = test.to_frame().loc[lambda rows: rows["user"].isin(train.users)]
    model = swar.tune(frame, validation=(train, test), metric="map@5", budget=9, adjustment=2)

    def score(options):
        fitted = swar.RuleRecommender(**options).fit(train)
        return swar.evaluate(fitted, test, metrics="map@5")["map@5"]

    scores = model.tuning_["map@5"]
    assert model.tuning_["trial"].tolist() == list(range(1, 10))
    assert model.adjustment == 2 and "adjustment" not in model.tuning_
    assert scores[0] == pytest.approx(score({"adjustment": 2}))
    assert scores.max() == pytest.approx(score(model.get_params()))
    refitted = swar.RuleRecommender(**model.get_params()).fit(frame)
    assert_frame_equal(model.recommend(), refitted.recommend())


@pytest.mark.parametrize("validation", ["last", "time", "random"])
def test_the_seed_decides_the_search_and_the_threads_do_not(validation):
    def trials(**options):
        frame = simulated_log(0, events=None)
        return swar.tune(frame, validation=validation, budget=19, **options).tuning_

    first = trials(n_jobs=1)
    assert first.equals(trials(n_jobs=2))
    assert not first.equals(trials(random_state=1))


@pytest.mark.parametrize("validation", ["last", "time", "random"])
def test_no_fold_holds_its_answers(validation):
    log = swar.Interactions.from_frame(simulated_log(0), event="event", time="time")
    folds = validation_folds(as_log(log), validation, ["buy"], True, np.random.default_rng(0))
    assert len(folds) > 1
    for fold in folds:
        train, test = map(as_interactions, fold[:2])
        bought, held_out = train.to_frame().query("event == 'buy'"), test.to_frame()
        assert set(held_out["event"]) == {"buy"}
        assert bought.merge(held_out, on=["user", "item"]).empty


def test_a_target_event_that_starts_late_ends_the_folds():
    frame = simulated_log(0).query("event != 'buy' or time > 33")
    assert len(swar.tune(frame, validation="time", target_events=["buy"], budget=3).tuning_) == 3


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize("fixed", [{}, {"similarity": None}, {"similarity_power": 0}])
def test_every_corner_of_the_search_space_is_a_valid_model(fixed, dated):
    frame = simulated_log(0)
    if dated:
        frame["time"] = pd.to_datetime(frame["time"], unit="ms")
    log = swar.Interactions.from_frame(frame, event="event", time="time")
    space = SearchSpace(as_log(log), fixed)
    for at_high in np.random.default_rng(0).random((8, len(space.low))) < 0.5:
        options = space.options(np.where(at_high, space.high, space.low))
        assert np.isfinite(
            swar.RuleRecommender(**fixed, **options).fit(log).recommend()["score"]
        ).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "coverage@5"}, "ignores relevance"),
        ({"budget": 0}, "budget must be at least 1"),
        ({"validation": "folds"}, "validation must be one of"),
        ({"adjustmnt": 1}, "no option 'adjustmnt'"),
        ({"validation": (simulated_log(0), simulated_log(0))}, "nothing to tune on"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        swar.tune(simulated_log(0), **options)


def test_the_optimiser_climbs_a_noisy_hill_within_its_box():
    generator, top = np.random.default_rng(0), np.array([2.0, -1.5, 0.5, 6.0])
    optimiser, point = Optimiser(np.full(4, -4.0), np.full(4, 4.0), generator), np.zeros(4)
    for trial in range(50):
        optimiser.record(point, -np.sum((point - top) ** 2) + generator.normal(0, 0.02))
        point = optimiser.propose(1 - trial / 49)
    np.testing.assert_allclose(point, top.clip(-4, 4), atol=0.4)


def test_the_likelihoods_gradient_equals_finite_differences():
    generator = np.random.default_rng(0)
    points, heights, scales = (generator.normal(size=size) for size in ((12, 3), 12, 4))

    def likelihood(log_scales):
        return _Process(points, heights, log_scales).negative_log_likelihood()

    expected = approx_fprime(scales, lambda log_scales: likelihood(log_scales)[0])
    np.testing.assert_allclose(likelihood(scales)[1], expected, atol=1e-4)
