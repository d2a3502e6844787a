import pandas as pd
import pytest

import swar
from swar._cli import main
from swar._paper.experiments import paper_methods


def write_nameling(log, path):
    columns = log.to_frame()[["user", "event", "item", "time"]]
    columns.to_csv(path, sep="\t", header=False, index=False)


@pytest.fixture(scope="module")
def simulated():
    return swar.simulate_names(n_users=400, n_names=200)


def test_the_challenges_split(tmp_path):
    steps = "ada:ADD_FAVORITE ben cy ben dora eli xqz ben:LINK_SEARCH eli finn ada gus:LINK_SEARCH"
    events = [[*step.split(":"), "ENTER_SEARCH"][:2] for step in steps.split()]
    lines = [f"1\t{event}\t{name}\t{time}" for time, (name, event) in enumerate(events)]
    (tmp_path / "log").write_text("\n".join([*lines, "2\tLINK_SEARCH\tben\t5"]))
    known = ["ada", "ben", "cy", "dora", "eli", "finn", "gus"]
    train, test = swar.split_nameling(swar.read_nameling(tmp_path / "log"), items=known)
    assert test.to_frame()["item"].tolist() == ["eli", "finn"]
    assert train.to_frame()[["item", "event"]].to_numpy().tolist() == events[:5]


def test_typed_quotes_are_text_and_a_faulty_line_is_named(tmp_path):
    lines = ['1\tENTER_SEARCH\t"ada\t5', "", '1\tENTER_SEARCH\tben" \t6', "2\tLINK_SEARCH\tnull\t7"]
    (tmp_path / "log").write_text("\n".join(lines), "utf-8")
    assert swar.read_nameling(tmp_path / "log").items.tolist() == ['"ada', 'ben"', "null"]
    (tmp_path / "log").write_text("\n".join([*lines, "3,ENTER_SEARCH,cy,8"]))
    with pytest.raises(ValueError, match=r"line 5: .* not '3,ENTER_SEARCH,cy,8'"):
        swar.read_nameling(tmp_path / "log")


def test_the_simulated_log_is_seeded_and_shaped_like_nameling(simulated):
    frame = simulated.to_frame()
    assert frame.equals(swar.simulate_names(n_users=400, n_names=200).to_frame())
    assert not frame.equals(
        swar.simulate_names(n_users=400, n_names=200, random_state=1).to_frame()
    )
    assert (frame["user"].nunique(), frame["event"].nunique()) == (400, 5)
    counts = frame["item"].value_counts()
    assert counts.iloc[0] > 10 * counts.median()


def test_the_command_prints_table_1_and_draws_figure_1(simulated, tmp_path):
    write_nameling(simulated, tmp_path / "activities")
    known = simulated.items[:150].tolist()
    (tmp_path / "names").write_text("\n".join(known).upper(), "utf-8")
    files = {"--names": "names", "--plot": "figure.svg", "-o": "table.csv"}
    flags = [word for flag, name in files.items() for word in (flag, str(tmp_path / name))]
    assert main(["nameling", str(tmp_path / "activities"), *flags]) == 0

    split = swar.split_nameling(simulated, items=known)
    expected = swar.compare(paper_methods(target_events=["ENTER_SEARCH"]), *split, items=known)
    table = pd.read_csv(tmp_path / "table.csv", index_col="model")
    assert table["map@1000"].to_dict() == pytest.approx(expected["map@1000"].to_dict(), rel=1e-3)
    assert table.loc["Frequency", "published"] == 0.02821
    assert "Adjusted confidence" in (tmp_path / "figure.svg").read_text("utf-8")
