"""What the draws say as a whole: variable use, and the report."""

import html
import textwrap

import numpy as np
import pandas as pd

from treed._diagnostics import Diagnostics, verdict
from treed._effects import CLEAR_T, strongest_effects
from treed._forest import Forest
from treed._posterior import Floats
from treed._text import WIDTH, counted, figure, outline, percent, shortened

LONGEST_TERM = 60
EFFECTS_SHOWN = 16  # shared among the leaves
EFFECTS_PER_LEAF = 3  # at least
LEAVES_SHOWN = 10
OUTLINE_ENDS = 20
VARIABLES_SHOWN = 10
EFFECT_NAMES = {
    "identity": "effect",
    "log": "relativity",
    "logit": "odds ratio",
    "softmax": "odds ratio",
}


class Summary(str):
    """Text that shows without quotes at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self)}</pre>"


def variable_use(forest: Forest) -> pd.DataFrame:
    trees, design = forest.trees, forest.design
    n_trees, n_variables = len(forest.sizes), len(design.split_on)
    shares = np.bincount(forest.draws.ravel(), minlength=n_trees) / forest.draws.size
    splits = np.flatnonzero(trees.variable >= 0)
    owners = np.searchsorted(trees.starts, splits, side="right") - 1
    variables, roots = trees.variable[splits], trees.starts[owners]

    def total(by_split: np.ndarray) -> np.ndarray:
        return np.bincount(variables, shares[owners] * by_split, minlength=n_variables)

    # In preorder, a split is the topmost on its variable unless an earlier one's subtree holds it.
    key = variables * np.int64(len(trees.variable)) + splits
    order = np.argsort(key)
    subtree_ends = key + 2 * forest.subtree_sums(np.ones_like(trees.variable))[splits] - 1
    topmost, first_in_tree = np.ones((2, len(splits)), dtype=bool)
    topmost[order[1:]] = key[order[1:]] >= np.maximum.accumulate(subtree_ends[order])[:-1]
    first_in_tree[order[1:]] = (np.diff(owners[order]) != 0) | (np.diff(variables[order]) != 0)
    use = pd.DataFrame(
        {
            "split_share": total(first_in_tree),
            "root_share": total(splits == roots),
            "n_splits": total(np.ones(len(splits))),
            "row_share": total(topmost * forest.node_weight[splits] / forest.node_weight[roots]),
        },
        index=design.split_on,
        dtype=float,
    ).reindex(list(design.features), fill_value=0.0)
    use.insert(0, "feature", [feature.name for feature in design.features.values()])
    use["regressor"] = use.index.isin(design.regress_on)
    return use.sort_values("row_share", ascending=False, kind="stable", ignore_index=True)


def summarize(forest: Forest) -> Summary:
    sections = (
        _model(forest),
        _tree(forest),
        _effects(forest),
        _variables(forest),
        _chains(forest),
    )
    return Summary("\n\n".join(section for section in sections if section))


def _model(forest: Forest) -> str:
    design, fitted = forest.design, forest.hyperparameters
    family = "class shares" if forest.family == "dirichlet" else forest.family.replace("_", " ")
    leaves = f"linear leaves with {counted(len(design.terms), 'term')}"
    facts = {
        "Family": family if forest.family == "dirichlet" else f"{family}, {forest.link} link",
        "Classes": None if forest.classes is None else ", ".join(map(str, forest.classes)),
        "Exposure": None if design.exposure is None else design.names[design.exposure],
        "Offset": None if design.offset is None else design.names[design.offset],
        "Rows": figure(forest.node_weight[0]),
        "Structure": f"{counted(len(design.split_on), 'column')} to split on; "
        + (leaves if design.terms else "constant leaves"),
        "Prior scale": None if forest.family == "dirichlet" else figure(fitted.prior_scale),
        "Dispersion": figure(fitted.dispersion) if forest.link == "log" else None,
    }
    lines = [f"{name + ':':<13}{fact}" for name, fact in facts.items() if fact]
    return _section(f"Bayesian treed model of {forest.response_name}", "\n".join(lines))


def _tree(forest: Forest) -> str:
    size = counted(forest.sizes[forest.best], "leaf", "leaves")
    fit = forest.trees.log_marginal_likelihood[forest.best]
    title = f"Best tree: {size}, log marginal likelihood {fit:,.1f}"
    note = ""
    if forest.sizes[forest.best] > OUTLINE_ENDS:
        note = "The smaller branches are closed. rules(), or treed show --rules, lists every leaf."
    return _section(title, outline(forest, forest.best, OUTLINE_ENDS), note)


def _effects(forest: Forest) -> str:
    if not forest.design.terms:
        return ""
    weights = forest.leaves.weight[forest.leaves_of(forest.best)]
    per_leaf = max(EFFECTS_PER_LEAF, EFFECTS_SHOWN // len(weights))
    table = strongest_effects(forest, forest.best, per_leaf)
    table = table[table.leaf.isin(np.argsort(-weights, kind="stable")[:LEAVES_SHOWN])]
    if table.empty:
        return _section("Effects within leaves", f"No term has |t| of {CLEAR_T} or more.")
    rows = table[["estimate", "lower", "upper"]].to_numpy()
    texts = [list(map(figure, row)) if forest.link == "identity" else _ratios(row) for row in rows]
    columns = {
        "leaf": [str(leaf) for leaf in table.leaf],
        "term": [
            shortened(term, LONGEST_TERM) + step
            for term, step in zip(table.term, table.step, strict=True)
        ],
        EFFECT_NAMES[forest.link]: [estimate for estimate, _, _ in texts],
        "95% interval": [f"{lower} to {upper}" for _, lower, upper in texts],
        "t": [f"{t:.1f}" for t in table.t],
    }
    leaves = "leaf" if len(weights) <= LEAVES_SHOWN else f"of the {LEAVES_SHOWN} largest leaves"
    note = (
        f"The strongest terms in each {leaves}, where |t| is {CLEAR_T} or more: for the step shown "
        "in a number, or for a level against the commonest or the one named. Intervals take the "
        "tree as given."
    )
    return _section("Effects within leaves", _aligned(columns, left="term"), note)


def _ratios(log_ratios: Floats) -> list[str]:
    """An estimate and its interval's ends, with enough decimals to tell the estimate from 1."""
    decimals = 3 if abs(log_ratios[0]) < 0.05 else 2
    with np.errstate(over="ignore"):
        return [f"{x:.{decimals}f}" if 0.1 <= x < 10 else figure(x) for x in np.exp(log_ratios)]


def _variables(forest: Forest) -> str:
    use = variable_use(forest).query("split_share > 0").head(VARIABLES_SHOWN)
    columns = {
        "column": [shortened(name, LONGEST_TERM) for name in use.feature],
        "in draws": [percent(share) for share in use.split_share],
        "at the root": [percent(share) for share in use.root_share],
        "rows split": [percent(share) for share in use.row_share],
    }
    title = f"Columns split on, across {counted(forest.draws.size, 'draw')}"
    return "" if use.empty else _section(title, _aligned(columns, left="column"))


def _chains(forest: Forest) -> str:
    low, median, high = np.quantile(forest.sizes[forest.draws], [0.05, 0.5, 0.95], method="lower")
    sizes = f"The median draw has {counted(median, 'leaf', 'leaves')}; 90% have {low} to {high}."
    return _section("Chains", "", f"{sizes} {verdict(Diagnostics(forest.run))}")


def _section(title: str, body: str, note: str = "") -> str:
    return "\n".join(filter(None, [title, "-" * len(title), body, textwrap.fill(note, WIDTH)]))


def _aligned(columns: dict[str, list[str]], left: str) -> str:
    """A table with every column but `left` flush right."""
    padded = []
    for name, cells in columns.items():
        width = max(map(len, [name, *cells]))
        padded.append(
            [(str.ljust if name == left else str.rjust)(c, width) for c in [name, *cells]]
        )
    return "\n".join("  ".join(row) for row in zip(*padded, strict=True))
