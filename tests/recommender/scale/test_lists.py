"""Lists as a folder of parts, here, on a cluster and from the commands."""

import pickle
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import swar
import treed
import treed._cli
from recommender.scale.logs import COLUMNS, EVENTS, assert_lists, contents, write_folder
from recommender.scale.test_index import MODELS, TABLES
from swar._cli import main
from swar._models import list_job

pytestmark = pytest.mark.usefixtures("small_parts")

RECENT = EVENTS[:60].assign(user=lambda rows: rows.user + "0", time=50)
OPTIONS = [
    {},
    {"n": 3, "reasons": 2, "exclude_seen": False, "boost": {"101": 3}, "max_per": {"brand": 1}},
    {"users": ["4", "nobody", "1", "4"], "on_unknown": "popular", "items": ["101", "102"]},
    {"recent": RECENT, "exclude": EVENTS[::3], "fill": False},
    {"users": []},
]


@pytest.fixture
def model():
    like, tables = MODELS["everything"]
    swar.build_index(write_folder(), "shop", model=like, **COLUMNS, **tables)
    return swar.load("shop")


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 2, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("options", OPTIONS)
def test_the_parts_hold_the_rows_of_recommend(model, options, client):
    expected = model.recommend(plain=True, **options)
    for name, where in {"here": None, "there": client}.items():
        model.write_recommendations(name, client=where, **options)
        assert_lists(name, expected)


def test_a_model_in_memory_writes_on_a_cluster_too(client):
    model = swar.RuleRecommender().fit(EVENTS).set_params(adjustment=99)
    model.write_recommendations("lists", iter(EVENTS.user.unique()), client=client)
    assert_lists("lists", model.recommend(EVENTS.user.unique()))


def test_a_job_writes_only_the_parts_that_are_missing(model, monkeypatch):
    model.write_recommendations("lists")
    whole, parts = contents("lists"), sorted(Path("lists").glob("*.parquet"))
    for lost in parts[1::3]:
        lost.unlink()
    written, write = [], list_job.write_table

    def spied(frame, file):
        assert not Path("lists/_SUCCESS").exists()
        written.append(file.name), write(frame, file)

    monkeypatch.setattr(list_job, "write_table", spied)
    swar.load("shop").set_params(n_jobs=1).write_recommendations("lists")
    assert written == [part.name for part in parts[1::3]] != []
    assert contents("lists") == whole


def test_another_jobs_folder_is_refused_or_replaced_whole(model):
    model.write_recommendations("lists")
    Path("lists/.notes").write_text("mine")
    before = contents("lists")
    others = [(model, options) for options in OPTIONS[1:]]
    others += [(model, {name: False}) for name in ("fill", "exclude_seen")]
    others += [(swar.load("shop").forget("4"), {}), (swar.Popularity().fit(EVENTS), {})]
    for other, options in others:
        with pytest.raises(ValueError, match="another model or of other options"):
            other.write_recommendations("lists", **options)
    assert contents("lists") == before
    model.write_recommendations("lists", n=2, overwrite=True)
    assert_lists("lists", model.recommend(n=2))
    assert Path("lists/.notes").read_text() == "mine"
    assert sorted(path.name for path in Path().iterdir()) == ["events", "lists", "shop"]
    with pytest.raises(ValueError, match="no part of swar's lists"):
        model.write_recommendations("events", overwrite=True)


@pytest.mark.parametrize("is_left", [False, True])
def test_a_worker_that_lacks_the_index_says_so(model, client, is_left):
    [old] = Path("shop").glob("generation-*")
    swar.build_index("events", "shop")
    if is_left:  # as on Windows, which cannot remove the mapped files
        old.mkdir(exist_ok=True)
    with pytest.raises(ValueError, match=r"cannot find .*load it again"):
        model.write_recommendations("lists", client=client)


def test_the_bytes_through_the_client_do_not_grow_with_the_log(client, monkeypatch):
    monkeypatch.setattr("swar._scoring.scorer.ROWS_PER_BLOCK", 10**9)
    sizes, scatter, submit = [], client.scatter, client.submit

    def sent(jobs, **options):
        sizes.append(len(pickle.dumps(jobs)))
        return scatter(jobs, **options)

    def run(task, *args, **options):
        future = submit(task, *args, **options)
        sizes[-1:] = [size + len(pickle.dumps((task, future.result()))) for size in sizes[-1:]]
        return future

    monkeypatch.setattr(client, "scatter", sent)
    monkeypatch.setattr(client, "submit", run)
    for name, users in {"small": 300, "large": 30_000}.items():
        log = pd.DataFrame({"user": np.arange(5 * users) // 5, "item": np.arange(5 * users) % 999})
        swar.RuleRecommender().fit(log).save_index(name)
        swar.load(name).write_recommendations(f"{name}-lists", n=1, client=client)
        assert len(pd.read_parquet(f"{name}-lists")) == users
    assert max(sizes) < min(sizes) + 100 < 3000


def run(command, status=0):
    assert main(shlex.split(command)) == status


def test_the_commands_go_from_a_folder_to_lists(capsys):
    TABLES["item_attributes"].to_csv("items.csv", index=False)
    log = f"{write_folder()} --event-col event --time-col time --item-attributes items.csv"
    run(f"fit {log} --half-life 3 -o like.swar")
    run(f"index {log} --like like.swar --memory-limit 100MB -o shop.index")
    run("recommend shop.index -n 3 --reasons 1 -o lists/")
    expected = swar.load("like.swar").recommend(n=3, reasons=1, plain=True)
    assert_lists("lists", expected)
    run("recommend shop.index -n 2 -o lists", 1)
    assert "--overwrite" in capsys.readouterr().err
    run("index shop.index --half-life 5 -o shop.index")
    run("recommend shop.index -n 2 -o lists --overwrite")
    run("fit like.swar --half-life 5 -o like.swar")
    assert_lists("lists", swar.load("like.swar").recommend(n=2))
    outputs = []
    for source in ("shop.index", "like.swar"):
        for command in ("rules", "similar", "evaluate", "recommend --adjustment 1 --user 4 --"):
            run(f"{command} {source}")
        outputs.append(capsys.readouterr().out)
    assert outputs[0] == outputs[1]
    run("fit events/event=buy events/event=view/0.parquet -o some.swar")
    kept = EVENTS.query("event == 'buy'"), EVENTS.query("event == 'view'")[::2]
    assert f"{sum(map(len, kept)):,} rows" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("recommend events -o events/lists/", "a part of the input"),
        ("index events -o events/shop", "a part of the input"),
        ("recommend events --overwrite -o lists.csv", "--overwrite does not apply"),
        ("recommend events --history 101 -o lists/", "--history does not apply"),
        ("recommend shop events", "cannot join it"),
        ("tune shop", "a log is needed"),
    ],
)
def test_a_command_refuses_what_makes_no_sense(model, command, words, capsys):
    run(command, 1)
    assert words in capsys.readouterr().err


def test_treed_predicts_a_folder_block_by_block(monkeypatch):
    X = EVENTS[["event", "time"]].sort_values("event", kind="stable", ignore_index=True)
    model = treed.TreedRegressor(n_steps=50, random_state=0).fit(X, X.time * (X.event == "buy"))
    model.save("model.npz")
    for event, rows in X.groupby("event"):
        Path(f"rows/event={event}").mkdir(parents=True)
        rows[["time"]].to_csv(f"rows/event={event}/0.csv", index=False)
    monkeypatch.setattr("treed._cli.predict.BLOCK_ROWS", 100)
    assert treed._cli.main(shlex.split("predict model.npz rows --keep event -o out.parquet")) == 0
    found = pd.read_parquet("out.parquet")
    assert found.event.tolist() == X.event.tolist()
    np.testing.assert_allclose(found.prediction, model.predict(X))


def test_what_a_file_browser_leaves_in_the_folders_is_passed_over(model):
    model.write_recommendations("lists")
    for folder in ("shop", "lists"):
        for name in ("desktop.ini", "Thumbs.db", ".DS_Store"):
            Path(folder, name).touch()
    model.save_index("shop")
    swar.load("shop").write_recommendations("lists", n=2, overwrite=True)
    assert pd.concat(map(pd.read_parquet, Path("lists").glob("part-*")))["rank"].max() == 2
