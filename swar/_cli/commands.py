"""What each command does."""

from __future__ import annotations

import shlex
import subprocess
import sys
from argparse import Namespace
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

import swar
from swar._cli import inputs, placements
from swar._cli.flags import MODEL_FLAGS, given, model_options
from swar._common.cli import cluster_client
from swar._common.extras import require
from swar._common.formats import open_text
from swar._common.frames import folded
from swar._common.options import flag
from swar._common.output import write_table
from swar._common.plotting import save_figure
from swar._data.attributes import side_tables
from swar._data.interactions import as_interactions
from swar._evaluation.contest import Contest
from swar._evaluation.judging import candidate_ids
from swar._evaluation.metrics import DEFAULT_METRICS, parse_metrics
from swar._evaluation.report import LEVEL, SAMPLE_USERS, write_report
from swar._models.fitting import fitted_state
from swar._models.indexing import DEFAULT_MEMORY_LIMIT, index_log
from swar._paper.experiments import paper_methods
from swar._paper.nameling import METRIC, PUBLISHED, TARGET_EVENT
from swar._scoring.antecedents import as_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
REPORT_SUFFIXES = (".html", ".htm")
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
    _show(f"These rules add up to the score of {first}:", model.explain(user, first, plain=True))


def _show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n\n{table.to_string(index=False, float_format='%.4f')}")


def recommend(args: Namespace) -> None:
    if inputs.writes_folder(args):
        inputs.refuse(args, ["history", "raw"], "to a folder of parts")
    else:
        inputs.refuse(args, ["overwrite"], "unless -o names a folder, such as lists/")
    model, schema = placements.fitted_model(args)
    options = {
        "items": inputs.read_candidates(args, schema),
        "exclude": inputs.read_exclusions(args, schema),
        "boost": placements.read_boost(args, schema),
        "max_per": args.max_per and dict(args.max_per),
        **given(args, ["n", "exclude_seen", "fill", "reasons"]),
    }
    if args.history:
        inputs.refuse(args, ["on_unknown", "scheduler", "recent", "candidates"], "to --history")
        _write(args, model.recommend_for(inputs.typed_items(schema, args.history), **options))
        return
    options |= given(args, ["on_unknown"])
    options["recent"] = placements.read_later_log(args, args.recent, schema)
    if args.candidates:
        inputs.refuse(args, ["items"], "with --candidates")
        options["items"] = inputs.read_pairs(args, args.candidates, schema)
        inputs.check_matches(
            options["items"]["item"].dropna().unique().tolist(), schema, args.candidates
        )
    users = inputs.read_users(args, schema)
    with cluster_client(args) as client:
        options["client"] = client
        if inputs.writes_folder(args):
            model.write_recommendations(args.output, users, overwrite=args.overwrite, **options)
            return
        batches: Any = model.recommend_batches(users, plain=True, **options)
        with closing(batches):
            write_table(batches, args.output, raw=args.raw)


def score(args: Namespace) -> None:
    model, schema = placements.fitted_model(args)
    with cluster_client(args) as client:
        scored = model.score(
            inputs.read_pairs(args, args.pairs, schema),
            recent=placements.read_later_log(args, args.recent, schema),
            boost=placements.read_boost(args, schema),
            client=client,
            **given(args, ["on_unknown"]),
        )
    _write(args, scored)


def similar(args: Namespace) -> None:
    model, schema = placements.fitted_model(args)
    with cluster_client(args) as client:
        lists = model.similar_items(
            args.item and inputs.typed(schema.items, args.item),
            candidates=inputs.read_candidates(args, schema),
            exclude=inputs.read_exclusions(args, schema),
            client=client,
            **given(args, ["n", "sort_by", "on_unknown"]),
        )
    _write(args, lists)


def fit(args: Namespace) -> None:
    model, _ = placements.fitted_model(args)
    model.save(args.output)
    state = fitted_state(model)
    log = args.source if state.mapped else repr(as_interactions(state.indexer.log))
    print(f"saved {model!r} of {log} to {args.output}", file=sys.stderr)


def index(args: Namespace) -> None:
    model = inputs.described_model(args)
    read = partial(placements.log_and_tables, args, model)
    index_log(read, args.output, model, args.memory_limit or DEFAULT_MEMORY_LIMIT)
    print(f"indexed {args.source} for {model!r} in {args.output}", file=sys.stderr)


def evaluate(args: Namespace) -> None:
    _check_plot(args)
    if args.report and Path(args.report).suffix.lower() not in REPORT_SUFFIXES:
        raise ValueError(f"--report {args.report} must end in .html")
    metrics = parse_metrics(args.metrics or DEFAULT_METRICS)
    model = inputs.described_model(args)
    log, tables = placements.log_and_tables(args, model)
    items = candidate_ids(inputs.read_candidates(args, tables.widened(log.schema)))
    folds = placements.test_folds(args, log, model.target_events, items, tables)
    folds = [fold.limited_to(items) for fold in folds]
    name = type(model).__name__
    models: dict[str, Any] = {name: model}
    if args.compare:
        methods = paper_methods(target_events=model.target_events, n_jobs=args.n_jobs)
        for method in methods.values():
            if tables.items and isinstance(method, swar.RuleRecommender):
                method.set_params(attribute_weight=0, attribute_lift=0)  # not in the paper
        models |= methods
    models |= {path: inputs.read_lists(args, path, log.schema) for path in args.lists}
    with cluster_client(args) as client:
        contest = Contest(models, metrics, args.exclude_seen, tables, client)
        rounds = contest.run(folds, SAMPLE_USERS if args.report else 0)
    table = contest.table(rounds, name, LEVEL)
    if len(table) == 1:
        table = table.loc[:, :"cold_users"]
    _write(args, table.reset_index())
    if args.per_user:
        write_table(contest.user_table(rounds), args.per_user, raw=args.raw)
    if args.report:
        title = f"Evaluation of {Path(args.source).name}"
        write_report(args.report, title, contest, folds, rounds)
    if args.plot:
        _save_plot(args, swar.plot_comparison(table))


def tune(args: Namespace) -> None:
    log, fixed = inputs.read_log(args, args.source, *args.more), model_options(args)
    attributes = placements.read_attributes(args, log)
    search = given(args, ["metric", "validation", "budget", "exclude_seen"])
    if args.validation == "rolling":
        search["validation"] = placements.rolling_folds(args, log, fixed.get("target_events"))
    else:
        inputs.refuse(args, placements.ROLLING_FLAGS, "without --validation rolling")
    model = swar.tune(
        log,
        random_state=args.seed,
        items=inputs.read_candidates(args, side_tables(**attributes).widened(log.schema)),
        item_attributes=attributes["items"],
        user_attributes=attributes["users"],
        **search,
        **fixed,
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
    print(command_line(_as_flags(model.get_params())))


def command_line(words: list[str], platform: str = sys.platform) -> str:
    """To paste into a shell. Windows' cmd takes single quotes for text."""
    return subprocess.list2cmdline(words) if platform == "win32" else shlex.join(words)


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
    model, schema = placements.fitted_model(args)
    [item] = inputs.typed(schema.items, [args.item])
    boost = placements.read_boost(args, schema)
    if args.history:
        inputs.refuse(args, ["recent"], "to --history")
        explanation = model.explain_for(inputs.typed_items(schema, args.history), item, boost=boost)
    else:
        [user] = inputs.typed(schema.users, [args.user])
        recent = placements.read_later_log(args, args.recent, schema)
        explanation = model.explain(user, item, recent=recent, boost=boost)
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
    model, schema = placements.fitted_model(args)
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
