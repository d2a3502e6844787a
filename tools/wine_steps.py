"""What wine.py runs on Linux and on Windows, each in a folder beside the other's.

All data is simulated.
"""

import gc
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

import swar
import treed
from swar import _core

IS_WINDOWS = sys.platform == "win32"
OTHER = Path("..", "linux" if IS_WINDOWS else "windows")
TOLERANCE = 1e-12  # the two C libraries round differently
INDEX, LISTS = Path("läden [東京].index"), Path("liste d'été")


def show_config() -> None:
    assert treed.__version__ == swar.__version__
    for package in (swar, treed):
        for name in package.__all__:  # each is imported at its first use
            getattr(package, name)
    swar.show_config()


def simulated_log(n_users: int = 1000) -> pd.DataFrame:
    log = swar.simulate_names(n_users=n_users, n_names=300).to_frame()
    return log.assign(user="Zoë " + log.user.astype(str), item=log.item.astype(str) + "東")


def simulated_table() -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """The rows, and a response for each family."""
    random, size = np.random.default_rng(0), 1000
    X = pd.DataFrame(random.uniform(-1, 1, (size, 2)).round(3), columns=["x", "größe"])
    X["zone"] = random.choice(["north", "öst", "東京"], size)
    link = np.where(X.zone == "öst", 1 - X.x, X.x * X["größe"])
    counts = random.poisson(np.exp(link))
    responses = {
        "gaussian": random.normal(link).round(3),
        "poisson": counts,
        "negative_binomial": random.negative_binomial(2, 2 / (2 + np.exp(link))),
        "gamma": random.gamma(4, np.exp(link)).round(3),
        "tweedie": random.gamma(counts, 1).round(3),
        "binomial": counts > 1,
        "multinomial": np.array(["few", "some", "many"])[np.digitize(counts, [1, 3])],
    }
    return X.assign(x=X.x.mask(X.index % 20 == 0)), responses


def fitted_models(n_jobs: int) -> dict[str, object]:
    log, (X, responses) = simulated_log(), simulated_table()
    initials = log[["item"]].drop_duplicates().assign(initial=lambda rows: rows.item.str[0])
    recommenders = {
        "rules": swar.RuleRecommender(),
        "pairs": swar.RuleRecommender(max_antecedent=2, half_life=3, max_history=10),
        "blend": swar.RuleRecommender(
            max_neighbors=50, idf_power=0.5, sequence_half_life=2, crowding_penalty=0.5
        ),
        "user": swar.UserCF(),
        "item": swar.ItemCF(),
        "popularity": swar.Popularity(),
    }
    models = {}
    for name, model in recommenders.items():
        attributes = {"item_attributes": initials} if name == "blend" else {}
        models[f"swar-{name}"] = model.set_params(n_jobs=n_jobs).fit(log, **attributes)
    for family, y in responses.items():
        if family in ("binomial", "multinomial"):
            tree, summed = treed.TreedClassifier(), treed.TreedSumClassifier()
        else:
            tree, summed = (
                treed.TreedRegressor(family=family),
                treed.TreedSumRegressor(family=family),
            )
        chains = {"n_chains": 2, "n_jobs": n_jobs, "random_state": 0}
        models[f"treed-tree-{family}"] = tree.set_params(n_steps=500, **chains).fit(X, y)
        models[f"treed-sum-{family}"] = summed.set_params(n_sweeps=100, **chains).fit(X, y)
    return models


def predictions(model) -> pd.DataFrame:
    if isinstance(model, swar.Recommender):
        return model.recommend(n=5)
    X = simulated_table()[0]
    if hasattr(model, "classes_"):
        return pd.DataFrame(model.predict_proba(X))
    return pd.DataFrame(np.column_stack([model.predict(X), model.predict_interval(X)]))


def gap(own: pd.DataFrame, other: pd.DataFrame, name: str) -> float:
    """The largest difference between real numbers, which must be close. All else must be equal."""
    pd.testing.assert_frame_equal(own, other, rtol=TOLERANCE, atol=TOLERANCE, obj=name)
    return (own.select_dtypes(float) - other.select_dtypes(float)).abs().max(axis=None)


def fit_models() -> None:
    for level in _core.simd_levels():
        _core.set_simd_level(level)
        Path(level).mkdir()
        alone, threaded = fitted_models(n_jobs=1), fitted_models(n_jobs=2)
        for name, model in threaded.items():
            predicted = predictions(model)
            assert predicted.equals(predictions(alone[name])), f"{level}/{name} depends on n_jobs"
            predicted.to_pickle(f"{level}/{name}.pickle")
            model.save(f"{level}/{name}.npz")
        print(f"{level}: {len(threaded)} models, each the same on one thread and on two")


def cross_models() -> None:
    """The other system's files predict here what they did there, and so do the fits made here."""
    for package in (swar, treed):
        loaded, fitted = [], []
        for file in sorted(Path().glob(f"*/{package.__name__}-*.npz")):
            _core.set_simd_level(file.parent.name)
            table = file.with_suffix(".pickle")
            expected = pd.read_pickle(OTHER / table)
            loaded.append(gap(predictions(package.load(OTHER / file)), expected, str(OTHER / file)))
            fitted.append(gap(pd.read_pickle(table), expected, str(file)))
        print(
            f"{package.__name__}: {len(loaded)} files of the other system differ by at most "
            f"{max(loaded):.1g}, and the fits by {max(fitted):.1g}"
        )


def build_index(log: pd.DataFrame) -> pd.DataFrame:
    """Returns the lists of a fit in memory."""
    Path("events").mkdir(exist_ok=True)
    for number, rows in enumerate((log[: len(log) // 2], log[len(log) // 2 :])):
        rows.to_csv(f"events/{number}.csv", index=False)
    # At the least limit the larger arrays are in mapped scratch files.
    swar.build_index("events", INDEX, event="event", time="time", memory_limit="16MB")
    return swar.RuleRecommender().fit(log).recommend(n=5)


def assert_lists(folder: Path, expected: pd.DataFrame) -> None:
    assert (folder / "_SUCCESS").exists()
    written = duckdb.read_parquet(str(folder / "*.parquet")).fetchall()
    assert written == list(expected.itertuples(index=False, name=None))


def replace_index() -> None:
    with suppress(FileNotFoundError):
        swar.build_index("missing.csv", INDEX)
    assert not INDEX.exists(), "a failed build left its folder"

    first = build_index(simulated_log(6000))
    reader = swar.load(INDEX)
    reader.write_recommendations(LISTS, n=5)
    assert_lists(LISTS, first)

    second = build_index(simulated_log(5000))
    assert reader.recommend(n=5).equals(first)
    swar.load(INDEX).write_recommendations(LISTS, n=5, overwrite=True)
    assert_lists(LISTS, second)
    print("generations while the old one is open:", len(list(INDEX.glob("generation-*"))))

    del reader
    gc.collect()
    build_index(simulated_log(5000))
    assert len(list(INDEX.glob("generation-*"))) == 1
    assert not list(Path().rglob(".*")), "a scratch file is left"


def cross_index() -> None:
    """The other system's index and lists are those made here."""
    expected = swar.load(INDEX).recommend(n=5)
    assert swar.load(OTHER / INDEX).recommend(n=5).equals(expected)
    assert_lists(OTHER / LISTS, expected)
    print(f"{len(expected)} rows are equal")


COMMANDS = {
    "lists.csv": 'swar recommend "käufe 東京.csv" --event-col event --time-col time --reasons 1',
    "user.csv": 'swar recommend "käufe 東京.csv" --user "Zoë 7"',
    "tree.txt": 'treed fit "größen 東京.csv" --target "schäden" --family poisson -o bäume.treed',
    "predicted.csv": 'treed predict bäume.treed "größen 東京.csv" --keep zone --interval 0.9',
    "tree.sql": "treed show bäume.treed --sql",
}


def run_commands() -> None:
    """Through the system's shell, which is cmd on Windows."""
    X, responses = simulated_table()
    tables = {"käufe": simulated_log(), "größen": X.assign(schäden=responses["poisson"])}
    for name, table in tables.items():
        table.to_csv(f"{name} 東京.csv", index=False, lineterminator="\r\n")
    for output, command in COMMANDS.items():
        subprocess.run(f"{command} > {output}", shell=True, check=True)


def cross_outputs() -> None:
    """Each is UTF-8 with \\n line ends, and the same on both systems."""
    for name in COMMANDS:
        own, other = (Path(folder, name).read_bytes().decode() for folder in (".", OTHER))
        assert not own.isascii() and "\r" not in own, name
        if own == other:
            print(f"{name}: the same bytes")
        else:
            assert name.endswith(".csv"), f"{name} differs"
            tables = (pd.read_csv(file) for file in (name, OTHER / name))
            print(f"{name}: differs by at most {gap(*tables, name):.1g}")


def meet_faults() -> None:
    """Where the systems differ, the commands still do what the manual says."""

    def outcome(*args: str) -> tuple[int, str]:
        done = subprocess.run(["swar", "recommend", *args], capture_output=True, encoding="utf-8")
        return done.returncode, done.stderr

    log, pipes = "käufe 東京.csv", {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(["swar", "recommend", log], **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert outcome(log, "-o", os.devnull) == (0, "")
    assert "a * is not expanded" in outcome("*.csv")[1]
    with Path("open.csv").open("wb"):
        status, message = outcome(log, "-o", "open.csv")
    assert ("open in another program" in message) == bool(status) == IS_WINDOWS, message


# A phase runs on both systems before the next begins.
STEPS = {
    "import": [show_config],
    "models": [fit_models, cross_models],
    "index": [replace_index, cross_index],
    "commands": [run_commands, cross_outputs, meet_faults],
}

if __name__ == "__main__":
    {phase.__name__: phase for phases in STEPS.values() for phase in phases}[sys.argv[1]]()
