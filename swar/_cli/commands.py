"""What each command does."""

from __future__ import annotations

import shlex
import sys
from argparse import Namespace
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

import swar
from swar._cli import inputs
from swar._cli.flags import MODEL_FLAGS, given, model_options
from swar._common.cli import cluster_client
from swar._common.extras import require
from swar._common.formats import open_text
from swar._common.frames import folded
from swar._common.options import flag
from swar._common.output import write_table
from swar._common.plotting import save_figure
from swar._data.interactions import as_interactions
from swar._evaluation.metrics import DEFAULT_METRICS
from swar._paper.experiments import paper_methods
from swar._paper.nameling import METRIC, PUBLISHED, TARGET_EVENT
from swar._scoring.antecedents import as_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
DEMO_HISTORY = 5  # names; enough for several rules, and few enough to read


def demo(args: Namespace) -> None:
    log = swar.simulate_names(random_state=args.seed)
    train, test = swar.split_nameling(log)
    options = {"target_events": [TARGET_EVENT], "n_jobs": args.n_jobs}
    table = swar.compare(paper_methods(**options), train, test, metrics=[METRIC])
    print(
        f"A simulated log of searches for invented names: {len(log):,} events of five types,\n"
        f"{len(log.users):,} users and {len(log.items):,} names. It is not the paper's data."
    )
    scores = table[METRIC].sort_values(ascending=False)
    _show(
        f"The paper's seven methods predict the last two names of {len(test.users):,} users:",
        scores.rename_axis("method").reset_index(),
    )
    model = swar.RuleRecommender(**options).fit(train)
    events = train.to_frame()
    lengths = events.groupby("user")["item"].nunique().loc[test.users]
    user = (lengths - DEMO_HISTORY).abs().idxmin()
    _show(f"User {user} did this:", events.loc[events["user"] == user, ["item", "event"]])
    best = model.recommend(user, n=5)
    _show("The rules recommend:", best[["rank", "item", "score"]])
    first = best["item"].iloc[0]
    _show(f"These rules add up to the score of {first}:", as_text(model.explain(user, first)))


def _show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n\n{table.to_string(index=False, float_format='%.4f')}")


def recommend(args: Namespace) -> None:
    model, schema = inputs.fitted_model(args)
    options = {
        "items": inputs.read_candidates(args, schema),
        "exclude": inputs.read_exclusions(args, schema),
        **given(args, ["n", "exclude_seen", "fill", "reasons"]),
    }
    if args.history:
        inputs.refuse(args, ["on_unknown", "scheduler"], "to --history")
        _write(args, model.recommend_for(inputs.typed_items(schema, args.history), **options))
        return
    options |= given(args, ["on_unknown"])
    users = inputs.read_users(args, schema)
    with cluster_client(args) as client:
        batches: Any = model.recommend_batches(users, client=client, **options)
        with closing(batches):
            write_table(map(as_text, batches), args.output, raw=args.raw)


def fit(args: Namespace) -> None:
    model, log = inputs.model_and_log(args)
    model.fit(log).save(args.output)
    print(f"saved {model!r} of {as_interactions(log)!r} to {args.output}", file=sys.stderr)


def evaluate(args: Namespace) -> None:
    _check_plot(args)
    model, log = inputs.model_and_log(args)
    items = inputs.read_candidates(args, log.schema)
    train, test = inputs.train_and_test(args, log, model.target_events, items)
    models: dict[str, Any] = {type(model).__name__: model}
    if args.compare:
        models |= paper_methods(target_events=model.target_events, n_jobs=args.n_jobs)
    models |= {path: inputs.read_lists(args, path, log.schema) for path in args.lists}
    with cluster_client(args) as client:
        table = swar.compare(
            models,
            train,
            test,
            metrics=args.metrics or DEFAULT_METRICS,
            items=items,
            exclude_seen=args.exclude_seen,
            client=client,
        )
    if len(table) == 1:
        table = table.loc[:, :"cold_users"]
    _write(args, table.reset_index())
    if args.plot:
        _save_plot(args, swar.plot_comparison(table))


def tune(args: Namespace) -> None:
    log = inputs.read_log(args, args.source)
    model = swar.tune(
        log,
        random_state=args.seed,
        items=inputs.read_candidates(args, log.schema),
        **given(args, ["metric", "validation", "budget", "exclude_seen"]),
        **model_options(args),
    )
    if args.output:
        model.save(args.output)
    if args.trials:
        write_table(model.tuning_, args.trials)
    scores = model.tuning_.iloc[:, 1]
    print(
        f"validation {scores.name}: {scores.iloc[0]:.4f} untuned, {scores.max():.4f} at the best "
        f"of {len(scores):,} trials",
        file=sys.stderr,
    )
    print(shlex.join(_as_flags(model.get_params())))


def _as_flags(options: dict[str, Any]) -> list[str]:
    """The flags that give these options of `RuleRecommender`."""
    defaults, words = swar.RuleRecommender().get_params(), []
    for name in MODEL_FLAGS:
        value = options[name]
        if value == defaults[name]:
            continue
        if isinstance(value, dict):
            value = [f"{event}={weight}" for event, weight in value.items()]
        values = value if isinstance(value, list) else [] if value is True else [value]
        words += [flag(name), *("none" if value is None else str(value) for value in values)]
    return words


def explain(args: Namespace) -> None:
    _check_plot(args)
    model, schema = inputs.fitted_model(args)
    [item] = inputs.typed(schema.items, [args.item])
    if args.history:
        explanation = model.explain_for(inputs.typed_items(schema, args.history), item)
    else:
        explanation = model.explain(inputs.typed(schema.users, [args.user])[0], item)
    _write(args, explanation)
    if args.plot:
        _save_plot(args, swar.plot_explanation(explanation))


def rules(args: Namespace) -> None:
    filters = given(args, ["min_confidence", "min_lift", "sort_by"])
    if args.least_support is not None:
        filters["min_support"] = args.least_support
    if args.per_item:
        unused = filters | given(args, ["items", "items_col"])
        inputs.refuse(Namespace(**unused), unused, "to --per-item")
    model, schema = inputs.fitted_model(args)
    if args.per_item:
        sources = args.item and inputs.typed(schema.items, args.item)
        _write(args, model.similar_items(sources, **given(args, ["n"])))
    else:
        sources = args.item and inputs.typed_items(schema, args.item)
        items = inputs.read_candidates(args, schema)
        _write(args, model.rules(sources, items=items, **given(args, ["n"]), **filters))


def nameling(args: Namespace) -> None:
    _check_plot(args)
    log, names = swar.read_nameling(args.source, encoding=args.encoding), None
    if args.names:
        with open_text(args.names, args.encoding) as file:
            known = set(map(folded, file))
        names = [name for name in log.items if folded(name) in known]
    train, test = swar.split_nameling(log, items=names)
    options: dict[str, Any] = {"target_events": [TARGET_EVENT], "n_jobs": args.n_jobs}
    table = swar.compare(paper_methods(**options), train, test, metrics=[METRIC], items=names)
    print(f"{len(train):,} training events, {len(test.users):,} test users", file=sys.stderr)
    _write(args, table[[METRIC]].assign(published=PUBLISHED).reset_index())
    if args.plot:
        _save_plot(args, swar.plot_adjustment(train, test, metric=METRIC, items=names, **options))


def _write(args: Namespace, table: pd.DataFrame) -> None:
    write_table(as_text(table), args.output, raw=args.raw)


def _check_plot(args: Namespace) -> None:
    """Before the work, not after it."""
    if args.plot:
        require("matplotlib").use("Agg")
        if Path(args.plot).suffix.lower() not in PLOT_SUFFIXES:
            raise ValueError(f"--plot {args.plot} must end in one of {', '.join(PLOT_SUFFIXES)}")


def _save_plot(args: Namespace, ax: Axes) -> None:
    figure: Any = ax.figure
    save_figure(figure, args.plot)
