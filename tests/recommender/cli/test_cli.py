import io
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import swar
from recommender.naive import simulated_log
from swar._cli import main
from swar._cli.commands import command_line

LOG = "log.csv --event-col event --time-col time"
SHOP = """InvoiceNo,StockCode,Description,Quantity,InvoiceDate,CustomerID
1,A,Teapot,1,2011-01-03 09:00,007
1,B,=Cup,2,2011-01-03 09:00,007
2,A,Teapot,1,2011-01-04 10:00,8
2,B,=Cup,1,2011-01-04 10:00,8
2,C,"Saucer, blue",6,2011-01-04 10:00,8
3,A,Teapot,1,2011-01-05 11:00,9
3,D,Tray,1,2011-01-05 11:00,9
C4,C,"Saucer, blue",-1,2011-01-06 12:00,007
5,E,Spoon,1,2011-01-07 13:00,
"""


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulated_log(0).to_csv("log.csv", index=False)
    text_ids = simulated_log(0).astype({"user": str, "item": str})
    return swar.Interactions.from_frame(text_ids, event="event", time="time")


@pytest.fixture
def run(capsys):
    def run(command, status=0):
        assert main(shlex.split(command)) == status
        return capsys.readouterr()

    return run


@pytest.fixture
def table(run):
    ids = dict.fromkeys(["user", "item", "similar_item", "consequent"], str)
    return lambda command: pd.read_csv(io.StringIO(run(command).out), dtype=ids)


def assert_same(found, expected):
    assert_frame_equal(found, expected, check_dtype=False)


def test_demo(run):
    out = run("demo").out
    assert "simulated" in out and "Item-based filtering" in out and "contribution" in out


def test_a_shops_nightly_job(run):
    Path("sales.csv").write_text(SHOP)
    Path("stock.csv").write_text("stockcode,left\nB,1\nC,4\nZ,2\n")
    done = run(
        "recommend sales.csv --user-col CustomerID --item-col StockCode --time-col InvoiceDate "
        "--quantity-col Quantity --label-col Description --items stock.csv --reasons 1 "
        "--adjustment 1 -o tonight.csv"
    )
    rows = pd.read_csv("tonight.csv", dtype={"user": str})
    shown = rows[["user", "label", "rank", "reason_label_1"]].to_numpy().tolist()
    assert shown == [
        ["007", "Saucer, blue", 1, "'=Cup"],
        ["9", "'=Cup", 1, "Teapot"],
        ["9", "Saucer, blue", 2, "Teapot"],
    ]
    assert rows["score"][0] == pytest.approx(0.80196, rel=1e-4)  # worked by hand
    assert done.out == ""
    for words in "1 of 9 rows without a user", "1 of 9 rows with a quantity", "apostrophe":
        assert words in done.err


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        ("", swar.RuleRecommender()),
        ("--method item-cf --target-events buy", swar.ItemCF(target_events=["buy"])),
        (
            "--similarity none --trend-half-life 9 --event-weights buy=3 --max-antecedent 2",
            swar.RuleRecommender(
                similarity=None, trend_half_life=9, event_weights={"buy": 3}, max_antecedent=2
            ),
        ),
    ],
)
def test_a_log_and_its_saved_model_give_pythons_lists(run, table, log, flags, model):
    expected = model.fit(log).recommend(n=3)
    run(f"fit {LOG} {flags} -o model")
    for source in f"{LOG} {flags}", "model", f"{LOG} --like model":
        assert_same(table(f"recommend {source} -n 3"), expected)


def test_only_a_model_may_replace_a_saved_model(run):
    run("fit log.csv -o model")
    run("fit model --adjustment 9 -o model")
    run("recommend model -o model", status=1)
    assert swar.load("model").adjustment == 9


def test_every_option_of_the_model_has_a_flag(capsys):
    with pytest.raises(SystemExit):
        main(["recommend", "--help"])
    words = capsys.readouterr().out.replace(",", " ").split()
    for name in swar.RuleRecommender().get_params():
        assert "--" + name.replace("_", "-") in words


@pytest.mark.parametrize("id_type", [str, int])
def test_choosing_users_and_items(table, id_type):
    model = swar.RuleRecommender().fit(simulated_log(0).astype({"user": id_type, "item": id_type}))
    model.save("model")
    Path("users.txt").write_text("7\n4\n5\n")
    Path("items.txt").write_text("101\n102\n103\n104\n")
    Path("pairs.csv").write_text("User,Item\n7,101\n")

    def ids(*numbers):
        return list(map(id_type, numbers))

    def check(flags, expected):
        text_ids = {name: str for name in ("user", "item") if name in expected}
        assert_same(table(f"recommend model {flags}"), expected.astype(text_ids))

    check(
        "--user 7 4 --exclude items.txt", model.recommend(ids(7, 4), exclude=ids(*range(101, 105)))
    )
    check("--history 101 102 --no-fill", model.recommend_for(ids(101, 102), fill=False))
    check(
        "--users users.txt --on-unknown popular --items items.txt --exclude pairs.csv "
        "--no-exclude-seen",
        model.recommend(
            ids(7, 4, 5),
            on_unknown="popular",
            items=ids(*range(101, 105)),
            exclude=pd.DataFrame({"user": ids(7), "item": ids(101)}),
            exclude_seen=False,
        ),
    )


@pytest.mark.parametrize(
    ("command", "flag", "values"),
    [
        (f"recommend {LOG}", "--target-events", ["buy", "like"]),
        (f"recommend {LOG}", "--event-weights", ["buy=3", "like=2"]),
        (f"recommend {LOG}", "--history", ["101", "102"]),
        (f"evaluate {LOG}", "--lists", ["a.csv", "b.csv"]),
    ],
)
def test_a_repeated_flag_adds_to_its_list(run, command, flag, values):
    for name in "a.csv", "b.csv":
        Path(name).write_text("user,item,rank\n7,101,1\n")
    first, second = values
    repeated = run(f"{command} {flag} {first} {flag} {second}").out
    assert repeated == run(f"{command} {flag} {first} {second}").out
    assert repeated != run(f"{command} {flag} {second}").out


def test_files_of_exclusions(run):
    def excluding(text, status=0):
        Path("out.csv").write_text(text)
        return run("recommend log.csv --exclude out.csv", status)

    assert excluding("").out == run("recommend log.csv").out
    unnamed_users = excluding("customer,item\n7,101\n")
    assert unnamed_users.out == excluding("101\n").out
    assert "left out for everyone" in unnamed_users.err
    for text in "7,101\n", "user,sku\n7,101\n":
        assert "item column 'item', or as --item-col does" in excluding(text, 1).err


@pytest.mark.parametrize(
    "command", ["recommend --history", "explain --item 102 --history", "rules --item"]
)
def test_a_mistyped_item_is_reported(run, command):
    name, flags = command.split(maxsplit=1)
    assert run(f"{name} log.csv {flags} 101").err == ""
    assert "not in the log: '1o1'" in run(f"{name} log.csv {flags} 101 1o1").err


def test_a_test_file_may_lack_a_target_event(run, table):
    command = "evaluate log.csv --event-col event --target-events buy like --test test.csv"
    Path("test.csv").write_text("user,item,event\nnew,101,buy\nother,101,view\n")
    assert table(command)["users"].tolist() == [1]
    Path("test.csv").write_text("user,item,event\nother,101,view\n")
    assert "must name event types" in run(command, status=1).err


def test_parquet_output_and_baskets(run):
    Path("baskets").write_text("=a b\n=a c\n")
    run("recommend baskets --baskets --history b -n 1 -o out.parquet")
    assert pd.read_parquet("out.parquet")["item"].tolist() == ["=a"]


@pytest.mark.parametrize(
    ("flags", "split"),
    [
        ("", swar.split_last),
        ("--hold-out 1 --ties row", lambda log: swar.split_last(log, n=1, ties="row")),
        ("--at 30", lambda log: swar.split_time(log, at=30)),
        ("--split random --seed 3", lambda log: swar.split_random(log, random_state=3)),
    ],
)
@pytest.mark.filterwarnings("ignore:.*already seen")
def test_evaluate(table, log, flags, split):
    train, test = split(log)
    expected = swar.evaluate(swar.RuleRecommender().fit(train), test, metrics=["ndcg@5"])
    [row] = table(f"evaluate {LOG} {flags} --metrics ndcg@5").to_dict("records")
    assert row == pytest.approx({"model": "RuleRecommender", **expected})


def test_evaluate_beside_the_papers_methods_and_another_librarys_lists(run, table, log):
    for name, part in zip(["log.csv", "test.csv"], swar.split_last(log), strict=True):
        part.to_frame().to_csv(name, index=False)
    run(f"recommend {LOG} --method popularity -o theirs.csv")
    rows = table(
        f"evaluate {LOG} --test test.csv --metric map@10 --compare --lists theirs.csv --plot c.png"
    ).set_index("model")
    assert rows.loc["theirs.csv"].tolist() == rows.loc["Frequency"].tolist()
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")


def test_tune_prints_the_flags_of_the_model_that_it_saves(run, table):
    flags = run(f"tune {LOG} --budget 12 --target-events buy like -o model --trials t.csv").out
    assert len(pd.read_csv("t.csv")) == 12
    assert_same(table(f"recommend {LOG} {flags}"), table("recommend model"))


def test_explain(table, log):
    model = swar.RuleRecommender().fit(log)
    [(item, score)] = model.recommend("7", n=1)[["item", "score"]].to_numpy()
    rules = table(f"explain {LOG} --user 7 --item {item} --plot why.svg")
    assert rules["contribution"].sum() == pytest.approx(score, rel=1e-4)
    assert rules["antecedent"][0] in Path("why.svg").read_text("utf-8")
    visitor = table(f"explain {LOG} --history 101 --item 102")["contribution"]
    assert visitor.tolist() == pytest.approx(model.explain_for(["101"], "102")["contribution"])


def test_rules(table, log):
    model = swar.RuleRecommender().fit(log.to_frame()[["user", "item"]])
    expected = model.rules(["101"], n=4, min_support=3, sort_by="lift")
    found = table("rules log.csv --item 101 -n 4 --min-support 3 --sort-by lift")
    assert_same(found.astype({"antecedent": str}), expected)
    assert_same(table("rules log.csv --per-item -n 2"), model.similar_items(n=2))


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("recommend absent.csv", "absent.csv: No such file"),
        ("recommend log.csv --user-col customer", "the columns are 'user', 'item'"),
        ("recommend log.csv --item-col sku", "item= (--item-col)"),
        ("recommend log.csv --time-format %d", "--time-col"),
        ("tune log.csv -o best --trials ./best", "--output and --trials name the same file"),
        ("tune absent.csv --trials trials.xlsx", "the output formats"),
        ("rules log.csv --per-item --items-col sku", "--items-col does not apply"),
        ("recommend log.csv --target-events buy", "--event-col"),
        (f"recommend {LOG} --target-events Buy", "'buy', 'like', 'view'"),
        ("recommend log.csv --trend-half-life 3", "needs times"),
        ("recommend log.csv --user nobody", "--on-unknown"),
        ("recommend log.csv -n 0", "n must be at least 1"),
        ("recommend log.csv --method popularity --adjustment 1", "no option 'adjustment'"),
        ("recommend log.csv --items-col sku", "--items-col does not apply without --items"),
        ("recommend log.csv -o absent/out.csv", "its folder does not exist"),
        ("fit log.csv -o ./log.csv", "input"),
        ("tune log.csv --trials log.csv", "input"),
        ("recommend log.csv --baskets --user-col 0", "does not apply to --baskets"),
        ("evaluate log.csv --split time", "--at"),
        ("evaluate log.csv --split random --hold-out 1", "--hold-out does not apply"),
        (f"evaluate {LOG} --min-items 99", "0 test rows"),
        ("explain log.csv --user 7 --item 101 --plot why.txt", "txt"),
        ("tune log.csv --validation time", "needs times"),
    ],
)
def test_a_mistake_is_one_line(run, command, words):
    done = run(command, status=1)
    assert done.out == ""
    assert done.err.startswith("swar: error: ") and done.err.count("\n") == 1
    assert words in done.err


def test_a_closed_pipe_ends_quietly():
    simulated_log(0, users=2000, items=200, rows=9000).to_csv("log.csv", index=False)
    command = [sys.executable, "-m", "swar", "recommend", "log.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"user,item,score,rank"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_scheduler_gives_the_local_result(run):
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **options) as cluster:
        for command in f"recommend {LOG} --reasons 1", f"evaluate {LOG}":
            tasks = cluster.scheduler.n_tasks
            assert run(f"{command} --scheduler {cluster.scheduler_address}").out == run(command).out
            assert cluster.scheduler.n_tasks > tasks


def test_tuned_flags_are_quoted_for_the_systems_shell():
    words = ["--trend-half-life", "14 days"]
    assert command_line(words, "linux") == "--trend-half-life '14 days'"
    assert command_line(words, "win32") == '--trend-half-life "14 days"'
