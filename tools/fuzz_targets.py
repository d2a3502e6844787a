"""What the fuzzer damages and how it uses the result. A new target is a line in `TARGETS`."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from zipfile import ZipFile

import numpy as np
import pandas as pd
from freshness import ROOT
from fuzz_damage import changed_bytes, damage_model, pick
from fuzz_tables import damage_table, use_table, write_tables

import swar
import treed


class Sample(NamedTuple):
    """A sound file."""

    path: Path
    rows: pd.DataFrame | None = None  # to query it with


class Target(NamedTuple):
    samples: Callable[[Path], list[Sample]]  # may write them to the folder that it is given
    damage: Callable[[Path, Path, np.random.Generator], str]
    use: Callable[[Path, Sample], None]  # opens and queries; asserts that the answers are sound


def saved_models(package: Any, kinds: tuple[type, ...], folder: Path) -> list[Sample]:
    """The tests' files of every format version, and each saved again in the newest."""
    samples = []
    for path in sorted(ROOT.glob("tests/**/*.npz")):
        with suppress(ValueError):  # the other package's
            if isinstance(model := package.load(path), kinds):
                rows = _rows_beside(path) if package is treed else None
                model.save(copy := folder / f"{len(samples)}-{path.name}")
                samples += [Sample(path, rows), Sample(copy, rows)]
    return samples


def _rows_beside(model: Path) -> pd.DataFrame:
    shared = model.with_name("rows.csv")
    if shared.exists():
        return pd.read_csv(shared)
    return pd.read_csv(model.with_suffix(".csv")).drop(columns=["prediction", "lower", "upper"])


def use_recommender(path: Path, _: Sample) -> None:
    model = swar.load(path)
    lists = model.recommend(n=3, reasons=2, exclude_seen=False)
    assert np.isfinite(lists["score"]).all(), "a score is not finite"
    for user, item in zip(lists["user"][:1], lists["item"][:1], strict=True):
        model.explain(user, item), model.recommend_for([item]), model.score(lists)
        model.recommend(recent=lists[["user", "item"]])
    model.rules(), model.similar_items(), repr(model), model.save(path.with_name("again"))


def zipped_index(folder: Path) -> list[Sample]:
    """An index is a folder, so its files travel in an archive."""
    log = swar.simulate_names(n_users=60, n_names=40)
    swar.RuleRecommender(half_life=3, crowding_penalty=0.5).fit(log).save_index(folder / "index")
    return [Sample(Path(shutil.make_archive(str(folder / "index"), "zip", folder / "index")))]


def damage_index(source: Path, path: Path, generator: np.random.Generator) -> str:
    with ZipFile(source) as sound, ZipFile(path, "w") as damaged:
        names = [name for name in sound.namelist() if not name.endswith("/")]
        victim = pick(generator, names)
        data, what = changed_bytes(sound.read(victim), generator)
        for name in names:
            damaged.writestr(name, data if name == victim else sound.read(name))
    return f"{victim}, {what}"


def use_index(path: Path, sample: Sample) -> None:
    """Whatever opens must give the sound index's lists."""
    with TemporaryDirectory() as found, TemporaryDirectory() as sound:
        shutil.unpack_archive(path, found), shutil.unpack_archive(sample.path, sound)
        model = swar.load(found)
        assert model.recommend().equals(swar.load(sound).recommend()), "the lists changed"
        model.save(path.with_name("again")), model.forget([0])


def use_estimator(path: Path, sample: Sample) -> None:
    model = predicting(path, sample)
    model.summary(), repr(model.diagnostics()), repr(model)
    if not hasattr(model, "classes_") or len(model.classes_) == 2:
        model.predict_interval(sample.rows[:3])
    if isinstance(model, SUMS):
        model.contributions(sample.rows), model.terms()
        with suppress(TypeError, ValueError):  # only some sums have tables
            model.rating_table(max_cells=20).predict(sample.rows)
    else:
        tree = model.best_tree_
        str(tree), tree.rules(), tree.coefficients(), tree.to_sql(), tree.apply(sample.rows)
        model.frontier(), model.variable_use(), model.groups()


def use_rating_table(path: Path, sample: Sample) -> None:
    table = predicting(path, sample)
    table.to_frame(), table.to_sql(), repr(table)


def predicting(path: Path, sample: Sample) -> Any:
    model = treed.load(path)
    found = model.predict(sample.rows)
    if hasattr(model, "classes_"):
        found = model.predict_proba(sample.rows)
    assert not pd.isna(found).any(), "a prediction is NaN"
    model.save(path.with_name("again"))
    return model


TREES = (treed.TreedRegressor, treed.TreedClassifier)
SUMS = (treed.TreedSumRegressor, treed.TreedSumClassifier)
TARGETS = {
    name: Target(partial(saved_models, package, kinds), damage_model, use)
    for name, package, kinds, use in (
        ("recommender", swar, (swar.Recommender,), use_recommender),
        ("tree", treed, TREES, use_estimator),
        ("sum", treed, SUMS, use_estimator),
        ("rating_table", treed, (treed.RatingTable,), use_rating_table),
    )
}
TARGETS["table"] = Target(lambda at: [*map(Sample, write_tables(at))], damage_table, use_table)
TARGETS["index"] = Target(zipped_index, damage_index, use_index)
