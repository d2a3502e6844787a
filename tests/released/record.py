"""What a release offers and what its model files predict.

`python -P tests/released/record.py`, with a release's wheel installed, writes that version's
folder. A folder is written once and never again.
"""

import inspect
import json
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import swar
import treed

HERE = Path(__file__).parent


def signature(function):
    """[name, kind, default] of each parameter. A required one has the default None."""
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def public_callables():
    """The signature of each public function, class and method; None for a property."""
    found = {}
    for package in (swar, treed):
        for name in package.__all__:
            public, path = getattr(package, name), f"{package.__name__}.{name}"
            found[path] = signature(public)
            for attribute in own_attributes(public) if inspect.isclass(public) else ():
                member = getattr(public, attribute)
                found[f"{path}.{attribute}"] = signature(member) if callable(member) else None
    return found


def own_attributes(cls):
    bases = [base for base in cls.__mro__ if base.__module__.startswith(("swar", "treed"))]
    return sorted(
        {
            name
            for base in bases
            for name, member in vars(base).items()
            if not name.startswith("_") and not name.endswith("_request")
            if inspect.isroutine(member) or isinstance(member, property)
        }
    )


def parser_of(package):
    with patch.object(ArgumentParser, "parse_args", autospec=True) as parse_args:
        parse_args.side_effect = KeyboardInterrupt
        import_module(f"{package}._cli").main([])
    return parse_args.call_args.args[0]


def command_flags():
    """By subcommand and flag: [nargs, required, choices]. A positional goes by its place."""
    found = {}
    for package in ("swar", "treed"):
        for name, parser in parser_of(package)._subparsers._group_actions[0].choices.items():
            positionals = [action for action in parser._actions if not action.option_strings]
            found[f"{package} {name}"] = {
                flag: [action.nargs, action.required, action.choices and list(action.choices)]
                for action in parser._actions
                for flag in action.option_strings or [str(positionals.index(action))]
            }
    return found


def simulated_rows():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "x": generator.uniform(-1, 1, 80).round(3),
            "zone": generator.choice(["north", "south", "öst"], 80),
            "years": generator.uniform(0.5, 2, 80).round(2),
        }
    )
    mean = X.years * np.exp(np.where(X.zone == "south", 2 - X.x, 0.5 + X.x))
    return X.assign(x=X.x.mask(X.index % 9 == 0)), generator.poisson(mean)


def fitted_models():
    X, counts = simulated_rows()
    quick = {"n_chains": 2, "n_steps": 100, "n_draws": 2, "random_state": 0}
    log = swar.simulate_names(n_users=12, random_state=0)
    grades = np.array(["few", "some", "many"])[np.digitize(counts, [2, 6])]
    short = {"n_chains": 1, "n_sweeps": 8, "n_trees": 3, "random_state": 0}
    initials = pd.DataFrame({"item": log.items, "initial": [name[0] for name in log.items]})
    return {
        "swar-blend": swar.RuleRecommender(
            repeat_weight=0.5, crowding_penalty=0.5, crowding_sample=4
        ).fit(log, item_attributes=initials),
        "treed-sum-tweedie": treed.TreedSumRegressor(
            family="tweedie", exposure="years", **short
        ).fit(X, counts),
        "treed-sum-multinomial": treed.TreedSumClassifier(**short).fit(X, grades),
        "swar-rules": swar.RuleRecommender(max_antecedent=2, half_life=3).fit(log),
        "swar-user": swar.UserCF().fit(log),
        "swar-item": swar.ItemCF().fit(log),
        "swar-popularity": swar.Popularity().fit(log),
        "treed-gaussian": treed.TreedRegressor(**quick).fit(X, counts),
        "treed-poisson": treed.TreedRegressor(family="poisson", exposure="years", **quick).fit(
            X, counts
        ),
        "treed-binomial": treed.TreedClassifier(**quick).fit(X, counts > 3),
        "treed-multinomial": treed.TreedClassifier(**quick).fit(X, grades),
    }


def results(model, rows):
    """What a model predicts, as a frame."""
    if hasattr(model, "recommend"):
        return model.recommend(n=3)[["user", "item", "score"]]
    if hasattr(model, "classes_"):
        return pd.DataFrame(model.predict_proba(rows), columns=map(str, model.classes_))
    lower, upper = model.predict_interval(rows).T
    return pd.DataFrame({"mean": model.predict(rows), "lower": lower, "upper": upper})


def record(folder):
    folder.mkdir(exist_ok=True)
    for name, facts in (("callables", public_callables()), ("flags", command_flags())):
        lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in facts.items()]
        with (folder / f"{name}.json").open("x", encoding="utf-8") as file:
            file.write("{\n" + ",\n".join(lines) + "\n}\n")
    rows = simulated_rows()[0].head(12)
    rows.to_csv(folder / "rows.csv", index=False)
    for name, model in fitted_models().items():
        model.save(folder / f"{name}.npz")
        results(model, rows).to_csv(folder / f"{name}.csv", index=False)


if __name__ == "__main__":
    record(HERE / swar.__version__)
