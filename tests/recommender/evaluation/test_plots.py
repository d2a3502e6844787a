import io

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import swar
from recommender.naive import simulated_log


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def bars(ax):
    names = [label.get_text() for label in ax.get_yticklabels()]
    return dict(zip(names, [bar.get_width() for bar in ax.patches], strict=True))


def test_figure_1_has_each_confidences_score_at_each_k():
    train, test = swar.split_last(simulated_log(0))
    ax = swar.plot_adjustment(train, test, metric="map@10", adjustments=[10, 0, 4])
    for line, similarity in zip(ax.lines, ["cosine", None], strict=True):
        assert list(line.get_xdata()) == [0, 4, 10]
        for adjustment, score in line.get_xydata():
            model = swar.RuleRecommender(similarity=similarity, adjustment=adjustment).fit(train)
            assert score == swar.evaluate(model, test, metrics="map@10")["map@10"]


def test_a_comparison_draws_scores_and_paired_intervals_on_the_callers_axes():
    models = {"popular": swar.Popularity(), "rules": swar.RuleRecommender()}
    table = swar.compare(models, *swar.split_last(simulated_log(0)), metrics=["map@5", "mrr@5"])
    ax = plt.subplots()[1]
    assert swar.plot_comparison(table, metric="mrr@5", ax=ax) is ax
    assert bars(ax) == table["mrr@5"].to_dict()
    whisker = ax.collections[0].get_segments()[1][:, 0] - table.loc["popular", "mrr@5"]
    assert whisker == pytest.approx(table.loc["rules", ["mrr@5 low", "mrr@5 high"]].tolist())


def test_an_explanations_bars_sum_to_the_score():
    model = swar.RuleRecommender(base_rate=0.5).fit(simulated_log(0))
    [(item, score)] = model.recommend(4, n=1)[["item", "score"]].itertuples(index=False)
    rules = model.explain(4, item)
    drawn = bars(swar.plot_explanation(rules, n=3))
    assert sum(drawn.values()) == pytest.approx(score, rel=1e-4)
    assert next(iter(drawn)) == "{} ({})".format(*rules["antecedent"][0])
    assert list(drawn)[3:] == [f"{len(rules) - 3} other rules"]


def test_dollar_signs_stay_text():
    name = r"$5 \off $"
    rules = pd.DataFrame({"antecedent": ["x", 7], "label": [name, None], "contribution": [2, 1]})
    for ax in swar.plot_explanation(rules), swar.plot_comparison(pd.DataFrame({name: {name: 1}})):
        drawing = io.StringIO()
        with plt.rc_context({"svg.fonttype": "none"}):
            ax.figure.savefig(drawing, format="svg")
        assert f">{name}<" in drawing.getvalue()


def test_an_item_that_no_rule_reaches_gets_a_plot_that_says_so():
    model = swar.RuleRecommender().fit(swar.Interactions.from_baskets([["a"], ["b"]]))
    ax = swar.plot_explanation(model.explain(0, "b"))
    assert [text.get_text() for text in ax.texts] == ["No rule leads to this item"]


def test_a_bar_that_is_no_rule_names_its_source():
    sources = ["rule", "attribute: brand=y", "repeat"]
    why = pd.DataFrame({"antecedent": list("ABC"), "contribution": [3, 2, 1], "source": sources})
    names = [label.get_text() for label in swar.plot_explanation(why).get_yticklabels()]
    assert names == ["A", "B (brand=y)", "C (repeat)"]
