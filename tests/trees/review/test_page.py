"""The page, and what a notebook, a plot and a terminal make of names."""

import re
import sys
import warnings
from pathlib import Path
from xml.etree.ElementTree import Element, parse

import numpy as np
import pandas as pd
import pytest
from browser import Page, in_chromium
from scipy.special import kl_div
from sklearn.linear_model import PoissonRegressor, TweedieRegressor
from sklearn.metrics import log_loss, mean_tweedie_deviance, roc_auc_score

import treed
from swar._common.warning import warn
from treed._cli import main
from treed._review.findings import find, summary_warnings
from treed._review.scores import gain, mean_deviance
from trees.review.simulated import tree_and_sum
from trees.simulated import estimator, fitted, table
from trees.sum import simulated as sums

plt = pytest.importorskip("matplotlib.pyplot")

NAME, RESPONSE = "<img src=x onerror=alert(1)>\x1b[2J", "</title><script>$\\bad$\u202e"
LEVELS = ["</svg><i>", "a&amp;\x1b", "名前"]
SHOWN = [r"<img src=x onerror=alert(1)>\x1b[2J", r"</title><script>$\bad$\u202e", r"a&amp;\x1b"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_plots(monkeypatch):
    """They take nearly all of the time."""
    monkeypatch.setattr("treed._review.layout.inline_svg", lambda _: Element("svg", width="9pt"))


@pytest.fixture(scope="module")
def hostile():
    X = pd.DataFrame({NAME: np.resize(LEVELS, 90)})
    y = pd.Series(np.resize([1, 5, 20, 1.1, 5.1, 40], 90), name=RESPONSE)
    return estimator("gaussian").fit(X, y), sums.estimator("gaussian").fit(X, y), X, y


def page_text():
    return "\n".join(Page(Path("page.html").read_text(encoding="utf-8")).texts)


def reported(model, X, y, **options):
    treed.report(model, X, y, "page.html", **options)
    return page_text()


def assert_inert(markup, names=SHOWN):
    page = Page(markup)
    assert not page.tags & {"script", "img", "i", "link"}
    assert not page.attributes & {"src", "onerror"}
    assert not re.search(r'href="(?!#|data:)|url\((?!#)|[\x1b\u202e]', markup)
    assert [name for name in names if name not in "\n".join(page.texts)] == []


def test_a_trees_page_is_whole_and_inert_also_in_a_browser(hostile, tmp_path):
    model, _, X, y = hostile
    figures = plt.get_fignums()
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # such as of a glyph that matplotlib lacks
        text = reported(model, X, y)
    assert plt.get_fignums() == figures
    plots = (
        "Each leaf's",
        "t statistics",
        "By leaf",
        "Calibration\n",
        "Lift\n",
        "By <img",
        "Traces",
    )
    assert [title for title in plots if title not in text] == []
    assert_inert(Path("page.html").read_text(encoding="utf-8"))
    shown = in_chromium(tmp_path / "page.html")
    assert_inert(shown)
    assert shown.count("<svg") == 8


def test_a_sums_page_has_its_terms(hostile):
    _, model, X, y = hostile
    assert "The terms\n" in reported(model, X, y)
    assert_inert(Path("page.html").read_text(encoding="utf-8"))


def test_a_notebook_a_plot_and_a_terminal_get_text(hostile, capsys, monkeypatch):
    model, total, X, y = hostile
    tree, tariff = model.best_tree_, total.rating_table()
    for each in (tree, tariff, model.summary(), total.summary()):
        assert_inert(each._repr_html_(), SHOWN[:1])
        assert "<table>" in each._repr_html_()
        assert not re.search("[\x1b\u202e]", str(each))
    for cell in tariff.to_frame().effect[1:]:
        assert f"{cell:#.4g}" in Page(tariff._repr_html_()).texts
    X.assign(**{RESPONSE: y}).to_csv("rows.csv", index=False)
    fit = ["fit", "rows.csv", "--target", RESPONSE, "--family", "gaussian", "--n-steps", "50"]
    assert main([*fit, "-o", "model"]) == 0
    with warnings.catch_warnings(action="ignore"):
        assert main(["show", "model", "--plot", "tree.svg"]) == 0
    assert parse("tree.svg").getroot().tag.endswith("svg")  # XML cannot hold an escape
    plt.close("all")
    assert "\x1b" not in "".join(capsys.readouterr())
    for is_terminal in (False, True):
        monkeypatch.setattr(sys.stdout, "isatty", lambda answer=is_terminal: answer)
        for flag in ("--sql", "--coefficients"):
            assert main(["show", "model", flag]) == 0
            assert ("\x1b" in capsys.readouterr().out) != is_terminal


def test_the_figures_are_scikit_learns(no_plots):
    model, (X, y) = fitted("binomial")[0], table("binomial", 300, seed=5)
    glm, weights = (
        estimator("binomial", max_depth=0).fit(*table("binomial")),
        np.resize([1, 3], 300),
    )
    text = reported(model, X, y, sample_weight=weights, baseline=glm)
    losses = []
    for each in (model, model.best_tree_, glm):
        chances = each.predict_proba(X)[:, 1]
        losses.append(log_loss(y, chances, sample_weight=weights))
        auc = roc_auc_score(y, chances, sample_weight=weights)
        assert re.search(rf"\n{losses[-1]:.4f}\n[\d.]+%\n{auc:.3f}\n", text)
    assert f"Gain over the baseline\n+{1 - losses[0] / losses[2]:.1%}\n" in text
    for leaf, rule in enumerate(model.best_tree_.rules().rule):
        inside = model.best_tree_.apply(X) == leaf
        actual = np.average(y[inside] == "yes", weights=weights[inside])
        assert f"{rule}\n{weights[inside].sum()}\n{actual:.4f}\n" in text


def test_the_glm_of_a_sum_is_the_usual_one_and_the_gains_interval_a_bootstraps():
    X, y = table("poisson", 1500)
    X["years"] = np.resize([0.5, 1, 2], len(X))
    y = np.random.default_rng(0).poisson(y * X.years)
    model = sums.estimator("poisson", exposure="years").fit(X[:500], y[:500])
    X, y = X[500:], y[500:]
    found = find(model, X, y, None, None)
    own, held_out = found.baselines.values()
    terms = pd.get_dummies(X.drop(columns="years"), drop_first=True)
    usual = PoissonRegressor(alpha=0, solver="newton-cholesky").fit(terms, y / X.years, X.years)
    losses = kl_div(y, [model.predict(X), usual.predict(terms) * X.years])
    saved, margin = gain(found.rows, own)
    assert saved < gain(found.rows, held_out)[0]
    assert saved == pytest.approx(1 - losses[0].sum() / losses[1].sum(), abs=0.003)
    resampled = losses[:, np.random.default_rng(0).integers(1000, size=(400, 1000))].sum(axis=2)
    assert margin == pytest.approx(1.96 * np.std(resampled[0] / resampled[1]), rel=0.1)


@pytest.mark.parametrize(("family", "power"), [("gamma", 2), ("tweedie", 1.2)])
def test_the_glm_of_a_sum_of_amounts_has_its_family(family, power):
    X, y = table("gamma")
    options = {"variance_power": power} if family == "tweedie" else {}
    model = sums.estimator(family, **options).fit(X, y)
    own, _ = find(model, X, y, None, None).baselines.values()
    terms = pd.get_dummies(X, drop_first=True)
    usual = TweedieRegressor(power=power, alpha=0, solver="newton-cholesky").fit(terms, y)
    loss = mean_tweedie_deviance(y, usual.predict(terms), power=power)
    assert mean_deviance(own) == pytest.approx(loss, rel=0.002)


def test_warnings_of_prediction_and_of_the_rows(no_plots, monkeypatch):
    model, X, y = fitted("gaussian")
    predict = type(model).predict
    monkeypatch.setattr(type(model), "predict", lambda *args: warn("odd rows") or predict(*args))
    with pytest.warns(UserWarning, match="odd rows") as raised:
        text = reported(model, X, y + 5)
    assert [each.filename for each in raised] == [__file__]
    for part in ("Odd rows.", "as many rows here as in training", "Overall, the actual mean y is"):
        assert part in text[text.index("Warnings") : text.index("The tree\nSizes")]
    with warnings.catch_warnings(action="ignore"):
        assert "Odd rows." in reported(model, X[1:], y[1:])
        assert not re.search("as many rows|Overall|worse than", page_text())
        assert "worse than the baseline" in reported(model.frontier()[1], X, y, baseline=model)


def test_collinear_columns_are_among_the_warnings(no_plots):
    X, y = table("gaussian")
    assert summary_warnings(estimator("gaussian", max_depth=0).fit(X, y).summary()) == []
    X["twice"] = 2 * X.b
    text = reported(estimator("gaussian", max_depth=0).fit(X, y), X, y)
    assert "These columns are collinear: b and twice." in text[: text.index("The tree\nSizes")]


@pytest.mark.parametrize("kind", ["negative_binomial", "multinomial", "class_shares"])
@pytest.mark.parametrize("n_rows", [1, 60])
def test_any_family_and_any_number_of_rows(no_plots, kind, n_rows):
    model, X, y = fitted(kind)
    text = reported(model, X[:n_rows], y[:n_rows])
    assert f"judged here on {n_rows}." in text
    assert not re.search(r"\bnan\b", text)
    assert ("No GLM could be fitted" in text) == ((kind, n_rows) == ("class_shares", 1))
    assert kind == "negative_binomial" or text.count("P(y = mid)") == 3


@pytest.mark.parametrize("kind", ["tweedie", "successes", "proportions"])
def test_tweedie_and_trials(no_plots, kind):
    *models, X, y = tree_and_sum(kind)
    for model in models:
        text, expected = reported(model, X, y), model.predict(X)
        if kind == "tweedie":
            loss = mean_tweedie_deviance(y, expected, power=1.5)
        else:
            won, expected = (each * (X.n if kind == "proportions" else 1) for each in (y, expected))
            loss = 2 * np.mean(kl_div(won, expected) + kl_div(X.n - won, X.n - expected))
            assert f"{won.sum() / X.n.sum():.4f} against" in text
        shown = re.search(r"deviance explained\n[a-z ]+\n(\d+\.(\d+))\n", text)
        assert shown[1] == f"{loss:.{len(shown[2])}f}"
        assert "Gain over one GLM\n+" in text


def test_collinear_columns_and_unseen_levels_are_warned_of(no_plots):
    X, y = table("gaussian", 100)
    X["twice"] = 2 * X.b
    with warnings.catch_warnings(action="ignore"):
        text = reported(estimator("gaussian").fit(X, y), X.replace("grey", "mauve"), y)
    listed = text[text.index("Warnings") : text.index("The tree\nSizes")]
    assert "collinear: b and twice" in listed
    assert listed.count("'color' has 1 unseen level") == 1


@pytest.mark.parametrize("make", [estimator, sums.estimator])
def test_a_saved_model_remembers_what_its_fit_warned_of(no_plots, make):
    X, y = table("gaussian", 200)
    with pytest.warns(match="99999"):
        make("gaussian").fit(X.assign(a=X.a.mask(X.index == 0, 99999)), y).save("model")
    assert "In training, column 'a' holds 99999" in reported(treed.load("model"), X, y)


def test_the_command_writes_the_functions_page(no_plots, capsys):
    X, y = table("binomial", 200)
    model = estimator("binomial").fit(X, y == "yes")
    model.save("model")
    X.assign(y=1 * (y == "yes"), times=2).to_csv("rows.csv", index=False, sep=";")
    expected = reported(model, X, y == "yes", sample_weight=2, baseline=model)
    command = "show model --report page.html"
    assert main(f"{command} --table rows.csv --sep ; --weight times --baseline model".split()) == 0
    assert page_text() == expected
    assert main(f"{command} --leaves 1".split()) == 0
    assert "No rows were given" in page_text() and "1 leaf" in page_text()
    for mistake, message in {
        "show model --table rows.csv": "--table goes with --report",
        f"{command} --decimal ,": "--decimal goes with --report and --table",
        f"{command} --table rows.csv --target b": "is not among the model's classes",
        "show model --report rows.csv --table rows.csv": "would overwrite the input",
    }.items():
        assert main(mistake.split()) == 1
        assert message in capsys.readouterr().err


def test_mistakes_leave_no_page():
    model, X, y = fitted("binomial")
    with pytest.raises(TypeError, match="not RatingTable"):
        reported(sums.fitted("poisson")[0].rating_table(), X, y)
    with pytest.raises(ValueError, match="must have the same classes"):
        reported(model, X, y, baseline=fitted("poisson")[0])
    with pytest.raises(ValueError, match="one value for each of 400 rows"):
        reported(model, X, y[1:])
    with pytest.raises(ValueError, match="y must be a count, never negative, but holds -1"):
        reported(fitted("poisson")[0], X, np.full(400, -1))
    assert not Path("page.html").exists()
