"""A sum's summary, diagnostics and plots."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import treed
from trees.sum.simulated import KINDS, estimator, fitted, linear_predictor, table


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("kind", KINDS)
def test_the_summary_names_the_family_and_the_strongest_term(kind):
    model = fitted(kind)[0]
    lines = model.summary().splitlines()
    assert kind.replace("_", " ") in lines[2]
    assert lines[lines.index("Strongest terms") + 3].startswith(model.terms().term[0])
    assert "partial dependence" not in model.summary()


def test_an_unbounded_model_says_what_its_terms_are():
    model = fitted("gaussian", None)[0]
    assert "partial dependence" in " ".join(model.summary().split())
    assert model.plot_term(("a", "b")).get_title("left") == "a × b: partial dependence"
    assert len(model.terms()) == 5


def test_diagnostics():
    diagnostics = fitted("poisson")[0].diagnostics()
    assert diagnostics.convergence.index.tolist() == ["log_likelihood", "n_leaves"]
    assert {"grow", "prune", "change", "regressor", "levels"} < set(diagnostics.acceptance.index)
    assert diagnostics.acceptance.rate.min() > 0.5
    assert diagnostics.to_arviz().posterior["log_likelihood"].shape[0] == 2


def test_a_curve_is_drawn_from_its_term():
    model = fitted("poisson")[0]
    term, ax = model.term("a", exponentiate=True), model.plot_term("a", exponentiate=True)
    assert_allclose(ax.lines[1].get_xydata(), term.dropna()[["value", "estimate"]])
    assert ax.get_ylabel() == "relativity"
    assert ax.get_legend().get_texts()[0].get_text() == "missing"


def test_a_pair_is_drawn_with_its_first_column_across():
    model = fitted("gaussian")[0]
    for pair in (("a", "color"), ("color", "a")):
        cells = model.term(pair).estimate.to_numpy().reshape(len(model.term(pair[0])), -1)
        ax = model.plot_term(pair)
        assert_allclose(ax.images[0].get_array(), cells.T)
        assert ax.get_xlabel() == pair[0]


def test_contributions_lead_to_the_prediction():
    model, X, _ = fitted("binomial")
    for row in (X.iloc[[4]], X.iloc[4], X.iloc[4].to_dict(), X.iloc[4].to_numpy()):
        last = model.plot_contributions(row, max_terms=2).patches[-1]
        assert last.get_x() + last.get_width() == pytest.approx(linear_predictor(model, X)[4])
    with pytest.raises(ValueError, match="one row, not 3"):
        model.plot_contributions(X[:3])


def test_each_class_has_its_plots():
    model, X, y = fitted("multinomial")
    assert model.plot_term("postcode", of_class="mid").get_ylabel().endswith(", mid")
    assert model.term("flag")["class"].tolist() == ["low", "low", "mid", "mid", "top", "top"]
    assert "logit of low" in model.plot_contributions(X[:1], of_class="low").get_title("left")
    assert len([ax for ax in model.plot_terms(max_terms=4).axes if ax.get_title("left")]) == 4
    assert treed.plot_lift(model, X, y).get_title("left") == "Lift"
    with pytest.raises(ValueError, match="of_class must be one of"):
        model.plot_term("a", of_class="none")


def test_names_stay_text_in_plots(tmp_path):
    X, y = table("gaussian")
    X = X.rename(columns=lambda name: f"$\\nope{{{name}$").replace("red", "$\\x$")
    X["day"] = np.datetime64("2024-01-01") + np.arange(len(X)).astype("m8[D]")
    model = estimator("gaussian").fit(X, y)
    model.plot_terms(max_terms=9).savefig(tmp_path / "terms.png", dpi=20)
    ax = model.plot_contributions(X[:1], by="term")
    ax.figure.savefig(tmp_path / "row.png", dpi=20)
    assert any(r"\$" in label.get_text() for label in ax.get_yticklabels())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.term("nope"), "no column is named 'nope'"),
        (lambda model: model.term(("a", "a")), "two different ones"),
        (lambda model: model.term(("a", "postcode")), "too many levels"),
        (lambda model: model.term(1.5), "term must be a column"),
        (lambda model: model.term("a", level=1), "level must be below 1"),
        (lambda model: model.term("a", exponentiate=True), "needs a log or logit link"),
        (lambda model: model.plot_term("a", of_class=1), "more than two classes"),
        (lambda model: model.contributions(table("gaussian")[0], by="pair"), "by must be one of"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(fitted("gaussian")[0])
