"""The `treed` command."""

import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treed
from treed._cli import main
from trees.simulated import estimator, table

SHORT = "--n-chains 2 --n-steps 200 --n-draws 5 --n-jobs 1"
FIT = f"fit rows.csv --target y --family gaussian -o model {SHORT}"


@pytest.fixture
def rows(tmp_path, monkeypatch):
    """A table, saved as rows.csv in the working folder."""
    monkeypatch.chdir(tmp_path)
    X, y = table("gaussian", 150, missing=0.05)
    rows = X.assign(color=X.color.replace("grey", "серый"), flag=1 * X.flag, y=y).round(4)
    rows.to_csv("rows.csv", index=False)
    return rows


@pytest.fixture
def run(capsys):
    def run(command, status=0):
        assert main(command.split()) == status
        return capsys.readouterr()

    return run


def read(output):
    return pd.read_csv(io.StringIO(output.out))


def test_fit_and_predict_equal_the_estimators(rows, run):
    printed = run(FIT).out
    model = estimator("gaussian").fit(rows.drop(columns="y"), rows.y)
    assert "color  categorical (4 levels): splits and regressor; has missing values" in printed
    assert "y      target" in printed
    assert model.summary() in printed
    result = read(run("predict model rows.csv --keep B --interval 0.8"))
    assert result.columns.tolist() == ["b", "prediction", "lower", "upper"]
    assert_allclose(result.prediction, model.predict(rows))
    assert_allclose(result[["lower", "upper"]], model.predict_interval(rows, level=0.8))
    run("predict model rows.csv --best-tree -o out.parquet")
    assert_array_equal(pd.read_parquet("out.parquet").leaf, model.best_tree_.apply(rows))


def test_exposure_weights_and_categories(rows, run):
    rows = rows.assign(y=rows.y.round(), years=rows.b / 50, times=1 + rows.index % 3)
    rows.to_csv("rows.csv", index=False)
    roles = "--exposure years --weight times --drop b --categorical flag"
    printed = run(f"{FIT.replace('gaussian', 'poisson')} {roles}").out
    assert all(role in printed for role in ("years  exposure", "times  weight", "b      dropped"))
    X = rows.drop(columns=["y", "b", "times"])
    model = estimator("poisson", exposure="years", categorical=["flag"]).fit(X, rows.y, rows.times)
    assert_allclose(read(run("predict model rows.csv")).prediction, model.predict(X))


@pytest.mark.parametrize(
    ("labels", "family"),
    [([0, 1], "binomial"), ([False, True], "binomial"), (["a", "b", "c"], "multinomial")],
)
def test_classes_keep_their_labels(rows, run, labels, family):
    y = np.array(labels)[pd.qcut(rows.y, len(labels), labels=False)]
    rows.assign(y=y).to_csv("rows.csv", index=False)
    run(FIT.replace("gaussian", family))
    result = read(run("predict model rows.csv"))
    assert result.columns.tolist() == ["prediction", *(f"probability_{c}" for c in labels)]
    assert (result.prediction == y).mean() > 0.7
    assert treed.load("model").classes_.tolist() == labels
    written = {line.split(",")[0] for line in run("predict model rows.csv").out.splitlines()[1:]}
    assert written == set(map(str, labels))
    run("predict model rows.csv -o out.parquet")
    assert pd.read_parquet("out.parquet").prediction.dtype == result.prediction.dtype


@pytest.mark.parametrize("codes", [[1, 2, 3], [1.0, 2.0, np.nan], [False, True, True]])
def test_codes_named_as_categories_are_the_ones_that_pandas_reads(rows, run, codes):
    rows = rows.assign(b=np.resize(codes, 150), y=rows.y + np.resize([50, 0, 0], 150))
    rows.to_csv("rows.csv", index=False)
    run(f"{FIT} --categorical b --split-on b --leaf constant")
    model = treed.load("model")
    rules = model.best_tree_.rules()
    assert [len(rows.query(rule)) for rule in rules.rule] == rules.n.tolist()
    rows.astype({"b": float}).to_csv("new.csv", index=False)
    output = run("predict model new.csv")
    assert output.err == ""
    assert_allclose(read(output).prediction, model.predict(rows))


def test_codes_with_leading_zeros_stay_text(rows, run):
    rows.assign(b=np.resize(["007", "7", "8"], 150)).to_csv("rows.csv", index=False)
    assert "b      categorical (3 levels)" in run(f"{FIT} --categorical b").out


@pytest.mark.parametrize("new", [9, "other"])
def test_a_new_code_is_reported_and_follows_the_larger_branch(rows, run, new):
    run(f"{FIT} --categorical flag")
    rows[:2].assign(flag=[1, new]).to_csv("new.csv", index=False)
    output = run("predict model new.csv")
    assert output.err.endswith(f"follow the larger branch: '{new}'\n")
    expected = treed.load("model").predict(rows[:2].assign(flag=[1, 9]))
    assert_allclose(read(output).prediction, expected)


def test_a_scheduler_gives_the_local_model(rows, run):
    from distributed import LocalCluster

    local = run(FIT).out, run("predict model rows.csv").out
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **options) as cluster:
        printed = run(f"{FIT} --scheduler {cluster.scheduler_address}").out
        assert cluster.scheduler.n_tasks > 0
    assert (printed, run("predict model rows.csv").out) == local


def test_truth_values_are_the_ones_that_pandas_reads(rows, run):
    rows = rows.assign(flag=rows.flag == 1, y=rows.y + 50 * rows.flag * rows.a.fillna(0))
    rows.to_csv("rows.csv", index=False)
    run(FIT)
    tree = treed.load("model").best_tree_
    assert "flag" in str(tree)
    assert [len(rows.query(rule)) for rule in tree.rules().rule] == tree.rules().n.tolist()
    assert_array_equal(read(run("predict model rows.csv --best-tree")).leaf, tree.apply(rows))


@pytest.mark.parametrize("categorical", [None, ["flag", "b"]])
def test_a_model_from_python_predicts_a_file(rows, run, categorical):
    X = rows.drop(columns="y").assign(flag=rows.flag == 1, b=rows.b // 10)
    model = estimator("gaussian", categorical=categorical).fit(X, rows.y)
    model.save("model")
    X.to_csv("new.csv", index=False)
    assert_allclose(read(run("predict model new.csv")).prediction, model.predict(X))


def test_show(rows, run, tmp_path):
    run(FIT)
    model = treed.load("model")
    assert run("show model --plot tree.png").out == f"{model.summary()}\n"
    assert (tmp_path / "tree.png").read_bytes().startswith(b"\x89PNG")
    assert run("show model --sql").out == f"{model.best_tree_.to_sql()}\n"
    assert read(run("show model --rules")).rule.tolist() == model.best_tree_.rules().rule.tolist()
    assert_allclose(read(run("show model --coefficients")).t, model.best_tree_.coefficients().t)
    size = min(model.frontier())
    assert run(f"show model --leaves {size}").out == f"{model.frontier()[size]}\n"


def as_text(rows, **options):
    return rows.to_csv(index=False, **options)


FORMS = {
    "semicolons and decimal commas": (lambda r: as_text(r, sep=";", decimal=","), ""),
    "a title": (lambda r: "Sales 2024\n\n" + as_text(r), ""),
    "cp1251": (lambda r: as_text(r).encode("cp1251"), "--encoding cp1251"),
    "tabs": (lambda r: as_text(r, sep="\t"), ""),
    "a byte-order mark and CRLF": (lambda r: "\ufeff" + as_text(r, lineterminator="\r\n"), ""),
    "capital headers": (lambda r: as_text(r.rename(columns=str.upper)), ""),
    "spaces and empty rows": (lambda r: as_text(r).replace(",", " , ").replace("\n", "\n\n"), ""),
    "a totals row": (lambda r: as_text(r) + f"Total,{r.b.sum()},,{r.flag.sum()},{r.y.sum()}\n", ""),
    "gzip": (lambda r: gzip.compress(as_text(r).encode()), ""),
    "parquet": (lambda r: r.to_parquet(), ""),
    "jsonl": (lambda r: r.to_json(orient="records", lines=True), ""),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_in_another_form_gives_the_clean_result_or_names_the_flag(rows, run, tmp_path, form):
    (write, flags), name = FORMS[form], "other." + {"gzip": "csv.gz"}.get(form, form.split()[0])
    content = write(rows)
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    expected = estimator("gaussian").fit(rows.drop(columns="y"), rows.y).predict(rows)
    fit = FIT.replace("rows.csv", name)
    if flags:
        assert flags.split()[0] in run(fit, status=1).err
    run(f"{fit} {flags}")
    assert_allclose(read(run(f"predict model {name} {flags}")).prediction, expected)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (FIT.replace("rows.csv", "nowhere.csv"), "nowhere.csv"),
        (FIT.replace("-o model", "-o nowhere/model"), "nowhere"),
        (FIT.replace("-o model", "-o rows.csv"), "would overwrite"),
        (FIT.replace("target y", "target z"), "the columns are 'a', 'b'"),
        (FIT.replace("target y", "target color"), "--family binomial"),
        (FIT.replace("target y", "target a"), "must be present in every row"),
        (FIT.replace("gaussian", "binomial"), "needs two classes"),
        (f"{FIT} --exposure b", "log link"),
        (f"{FIT} --weight y", "both --target and --weight"),
        (f"{FIT} --drop a b color flag", "no column is left"),
        (f"{FIT} --drop a --split-on a", "both --drop and --split-on"),
        (f"{FIT} --features a --regress-on b", "'b', which --features leaves out"),
        (f"{FIT} --offset b --categorical b", "both --offset and --categorical"),
        (f"{FIT} --categorical y", "both --target and --categorical"),
        (f"{FIT} --weight a", "sample_weight 'a' must not be negative"),
        ("show model --sql --raw", "--raw is for a table"),
        (f"{FIT} --max-leaves 5000", "at most 1,024"),
        ("predict rows.csv rows.csv", "not a model file"),
        ("show nowhere", "nowhere"),
    ],
)
def test_a_mistake_is_one_line(rows, run, command, words):
    output = run(command, status=1)
    [line] = output.err.splitlines()
    assert words in line
    assert output.out == ""


def test_an_id_column_is_left_out_with_a_warning(rows, run):
    rows.assign(order=[f"A-{n}" for n in rows.index]).to_csv("rows.csv", index=False)
    output = run(FIT)
    assert "order  not used" in output.out
    assert "looks like an id" in output.err


def test_new_levels_are_reported_and_formulas_stay_text(rows, run):
    run(FIT)
    rows[:2].assign(color="Red", name=["=1+1", "007"]).to_csv("new.csv", index=False)
    output = run("predict model new.csv --keep name")
    assert [line.split(",")[0] for line in output.out.splitlines()] == ["name", "'=1+1", "007"]
    assert "levels that training did not have" in output.err


def test_a_closed_pipe_ends_quietly(rows, run):
    run(FIT)
    pd.concat([rows] * 100).to_csv("many.csv", index=False)
    command = [sys.executable, "-m", "treed", "predict", "model", "many.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"prediction\n"
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%b %d, %Y"])
def test_dates_in_any_spelling_are_dates(rows, run, spelling):
    rows["b"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rows.b.round(), "D")
    rows.to_csv("rows.csv", index=False, date_format=spelling)
    assert "b      date: splits and regressor" in run(FIT).out
    expected = estimator("gaussian").fit(rows.drop(columns="y"), rows.y).predict(rows)
    assert_allclose(read(run("predict model rows.csv")).prediction, expected)


def test_ambiguous_dates_need_their_format(rows, run):
    rows.assign(b=np.resize(["01/02/2024", "03/04/2024"], 150)).to_csv("rows.csv", index=False)
    assert "--time-format" in run(FIT, status=1).err
    assert "b      date" in run(f"{FIT} --time-format %d/%m/%Y").out


def test_gaps_that_training_never_had_are_reported(rows, run):
    run(FIT)
    rows.assign(b=np.nan).to_csv("new.csv", index=False)
    assert "'b' is missing in 150 of 150 rows" in run("predict model new.csv").err


def test_the_demo_says_that_it_is_simulated_and_beats_one_regression(run, monkeypatch):
    monkeypatch.setattr("treed._cli.demo.TreedClassifier", lambda **_: estimator("binomial"))
    printed = run("demo").out
    assert printed.startswith("Simulated data: 34,585 visits")
    lines = printed.partition("lower is better):\n")[2].splitlines()
    truth, averaged, _, summed, logistic, cart = (float(line.split()[0]) for line in lines)
    assert truth < averaged < min(logistic, cart)
    assert truth < summed < min(logistic, cart)
