"""The flags for attributes, recent events, business rules and folds, and the report."""

import re
from pathlib import Path

import pandas as pd
import pytest
from browser import Page, in_chromium

import swar
from recommender.cli.test_cli import LOG, assert_same, log, run, table  # noqa: F401
from recommender.naive import simulated_log
from recommender.placements.test_blend import CATALOGUE, RECENT, TRAITS

# ruff: noqa: F811
ITEMS = "--item-attributes items.csv --item-attributes-weight count"
HOSTILE = ["<script>document.title='run'</script>", '"><img src=x onerror=alert(1)>', "a&amp;\x1b"]


@pytest.fixture(autouse=True)
def model(log):
    for name, frame in {"items": CATALOGUE, "users": TRAITS, "recent": RECENT}.items():
        frame.to_csv(f"{name}.csv", index=False)
    return swar.RuleRecommender(repeat_weight=0.5).fit(
        log,
        item_attributes=swar.read_attributes("items.csv", weight="count"),
        user_attributes=swar.read_attributes("users.csv", id="user"),
    )


def test_a_saved_model_keeps_its_attributes_and_takes_every_rule(model, run, table):
    run(f"fit {LOG} {ITEMS} --user-attributes users.csv --repeat-weight 0.5 -o shop.swar")
    recent = swar.read_log("recent.csv", event="event", time="time")
    source = "shop.swar --recent recent.csv --event-col event --time-col time"
    options = {"recent": recent, "boost": {"103": 4}}
    found = table(f"recommend {source} --boost 103=4 --max-per brand=1 --no-exclude-seen")
    assert_same(found, model.recommend(**options, max_per={"brand": 1}, exclude_seen=False))
    Path("boosts.csv").write_text("item;boost\n103;4,0\n")
    pairs = recent.to_frame()[["user", "item"]]
    found = table(f"score {source} --pairs recent.csv --boosts boosts.csv --decimal ,")
    assert_same(found, model.score(pairs, **options))
    assert_same(table("recommend shop.swar --candidates recent.csv"), model.recommend(items=pairs))
    found = table(f"explain {source} --user 1 --item 103 --boost 103=4")
    columns = ["contribution", "source"]
    assert_same(found[columns], model.explain("1", "103", **options)[columns])
    assert_same(table("similar shop.swar -n 2"), model.similar_items(n=2, sort_by="cosine"))


def test_files_serve_a_model_whose_ids_are_numbers(table):
    model = swar.RuleRecommender().fit(simulated_log(0))
    model.save("numbers.swar")
    found = table(
        f"recommend numbers.swar {ITEMS} --recent recent.csv --event-col event --time-col time"
    )
    model.partial_fit(item_attributes=swar.Attributes.from_frame(CATALOGUE, weight="count"))
    assert_same(found, model.recommend(recent=RECENT).astype({"user": str, "item": str}))


@pytest.mark.parametrize("split", ["session", "basket", "new_items", "rolling --horizon 5"])
def test_each_placement_can_be_tuned_and_evaluated(split, run, table):
    flags = run(f"tune {LOG} {ITEMS} --validation {split} --budget 3 --no-exclude-seen").out
    metrics = "--metrics ndcg@5 diversity@5 --no-exclude-seen"
    found = table(f"evaluate {LOG} {ITEMS} {flags} --split {split} {metrics} --per-user each.csv")
    each = pd.read_csv("each.csv")
    assert found["users"][0] == len(each) and 0 < found["ndcg@5"][0] <= 1
    assert found["diversity@5"][0] == pytest.approx(each["diversity@5"].mean())


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"recommend {LOG} --boost 103=-1", "at least 0"),
        (f"recommend {LOG} {ITEMS} --max-per colour=1", "no column is named 'colour'"),
        (f"recommend {LOG} {ITEMS} --item-attributes-text title", "no column is named 'title'"),
        (f"recommend {LOG} --item-attributes-text title", "without --item-attributes"),
        (f"recommend {LOG} --history 101 --recent recent.csv", "does not apply to --history"),
        (f"recommend {LOG} {ITEMS} -o items.csv", "would overwrite the input"),
        (f"evaluate {LOG} --recent recent.csv", "without --test"),
        (f"evaluate {LOG} --split basket --folds 2", "does not apply to --split basket"),
        (f"evaluate {LOG} --report page.csv", "must end in .html"),
        (f"tune {LOG} --horizon 5", "without --validation rolling"),
    ],
)
def test_a_mistake_is_one_line(command, message, run):
    assert message in run(command, status=1).err


@pytest.fixture
def report(table):
    names = dict(zip([100, 101, 102], HOSTILE, strict=True))
    events = simulated_log(0, items=8).replace({"item": names, "user": {1: "<b>me"}})
    events.to_csv("<i>.csv", index=False)
    pd.DataFrame({"item": events["item"].unique(), "<u>": "</td>"})[:-1].to_csv(
        "tags.csv", index=False
    )
    return table(
        "evaluate <i>.csv --time-col time --item-attributes tags.csv --attribute-weight 9 "
        "--compare --no-exclude-seen --horizon 5 --metrics ndcg@3 coverage@3 --report page.html"
    )


def assert_whole_and_inert(markup, report):
    page = Page(markup)
    assert not page.tags & {"script", "img", "b", "i", "u", "link"}
    assert not page.attributes & {"src", "href", "onerror"}
    text = "\n".join(page.texts)
    for name in [*HOSTILE[:2], r"a&amp;\x1b", "Evaluation of <i>.csv", "<u>=</td>, as"]:
        assert name in text
    for model, mean in zip(report["model"], report["ndcg@3"], strict=True):
        assert re.search(rf"{model}\n{mean:.4f}\n-?[\d.]+ to [\d.]+", text)


def test_the_report_holds_the_tables_figures_and_keeps_names_as_text(report):
    assert_whole_and_inert(Path("page.html").read_text(encoding="utf-8"), report)


def test_the_report_in_a_browser(report, tmp_path):
    shown = in_chromium(tmp_path / "page.html")
    assert_whole_and_inert(shown, report)
    assert "<title>Evaluation of &lt;i&gt;.csv</title>" in shown
