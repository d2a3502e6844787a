"""What the draws say as a whole: variable use, and the report."""

import numpy as np
import pandas as pd

from treed._reports.diagnostics import verdict
from treed._reports.text import (
    LONGEST_TERM,
    Summary,
    aligned,
    counted,
    effect_texts,
    figure,
    model_section,
    percent,
    section,
    shortened,
    summary_of,
)
from treed._tree.fitted.rival import find_rival
from treed._tree.fitted.sampled import SampledTrees
from treed._tree.reports.effects import CLEAR_T, strongest_effects
from treed._tree.reports.outline import LONGEST_CONDITION, outline, size_text
from treed._tree.reports.rules import rules_table

EFFECTS_SHOWN = 16  # shared among the leaves
EFFECTS_PER_LEAF = 3  # at least
LEAVES_SHOWN = 10
OUTLINE_ENDS = 20
VARIABLES_SHOWN = 10


def variable_use(sampled: SampledTrees) -> pd.DataFrame:
    trees, design = sampled.trees, sampled.design
    n_trees, n_variables = len(sampled.sizes), len(design.split_on)
    shares = np.bincount(sampled.draws.ravel(), minlength=n_trees) / sampled.draws.size
    splits = np.flatnonzero(trees.variable >= 0)
    owners = np.searchsorted(trees.starts, splits, side="right") - 1
    variables, roots = trees.variable[splits], trees.starts[owners]

    def total(by_split: np.ndarray) -> np.ndarray:
        return np.bincount(variables, shares[owners] * by_split, minlength=n_variables)

    # In preorder, a split is the topmost on its variable unless an earlier one's subtree holds it.
    key = variables.astype(np.int64) * len(trees.variable) + splits
    order = np.argsort(key)
    subtree_ends = key + 2 * sampled.subtree_sums(np.ones_like(trees.variable))[splits] - 1
    topmost, first_in_tree = np.ones((2, len(splits)), dtype=bool)
    topmost[order[1:]] = key[order[1:]] >= np.maximum.accumulate(subtree_ends[order])[:-1]
    first_in_tree[order[1:]] = (np.diff(owners[order]) != 0) | (np.diff(variables[order]) != 0)
    use = pd.DataFrame(
        {
            "split_share": total(first_in_tree),
            "root_share": total(splits == roots),
            "n_splits": total(np.ones(len(splits))),
            "row_share": total(topmost * sampled.node_weight[splits] / sampled.node_weight[roots]),
        },
        index=design.split_on,
        dtype=float,
    ).reindex(list(design.features), fill_value=0.0)
    use.insert(0, "feature", [feature.name for feature in design.features.values()])
    use["regressor"] = use.index.isin(design.regress_on)
    return use.sort_values("row_share", ascending=False, kind="stable", ignore_index=True)


def summarize(sampled: SampledTrees) -> Summary:
    sections = (
        _model(sampled),
        _tree(sampled),
        _rival(sampled),
        _effects(sampled),
        _variables(sampled),
        _chains(sampled),
    )
    return summary_of(sections)


def _model(sampled: SampledTrees) -> str:
    design, fitted = sampled.design, sampled.hyperparameters
    leaves = f"linear leaves with {counted(len(design.terms), 'term')}"
    facts = {
        "Rows": figure(sampled.node_weight[0]),
        "Structure": f"{counted(len(design.split_on), 'column')} to split on; "
        + (leaves if design.terms else "constant leaves"),
        "Prior scale": figure(fitted.prior_scale) if sampled.family.has_normal_prior else None,
        "Dispersion": figure(fitted.dispersion) if sampled.family.has_dispersion else None,
    }
    return model_section("Bayesian treed model", sampled, facts)


def _tree(sampled: SampledTrees) -> str:
    size = counted(sampled.sizes[sampled.best], "leaf", "leaves")
    fit = sampled.trees.log_marginal_likelihood[sampled.best]
    title = f"Best tree: {size}, log marginal likelihood {fit:,.1f}"
    note = ""
    if sampled.sizes[sampled.best] > OUTLINE_ENDS:
        note = "The smaller branches are closed. rules(), or treed show --rules, lists every leaf."
    return section(title, outline(sampled, sampled.best, OUTLINE_ENDS), note)


def _rival(sampled: SampledTrees) -> str:
    if (rival := find_rival(sampled)) is None:
        return ""
    best, scores, sizes = sampled.best, sampled.trees.log_marginal_likelihood, sampled.sizes
    if sizes[rival.tree] == sizes[best]:
        odds = np.exp(scores[best] - scores[rival.tree])
        note = f"The data favour the best tree over this one of its size by only {odds:.1f} to 1."
    else:
        shares = [percent((sizes[sampled.draws] == sizes[t]).mean()) for t in (best, rival.tree)]
        note = (
            f"{shares[0]} of the draws have the best tree's size, and {shares[1]} have "
            f"{counted(sizes[rival.tree], 'leaf', 'leaves')}, as this one has. "
            f"It is frontier()[{sizes[rival.tree]}]."
        )
    lines = [
        "Only in the best tree:",
        *_leaf_lines(sampled, best, rival.missing_leaves),
        "Only in the other:",
        *_leaf_lines(sampled, rival.tree, rival.own_leaves),
    ]
    if n_shared := sizes[best] - len(rival.missing_leaves):
        note += f" They have {counted(n_shared, 'leaf', 'leaves')} in common, or nearly."
    title = "Another tree is about as probable"
    caution = f"{title}; the summary below shows where the two differ"
    return section(title, "\n".join(lines), note, caution=caution)


def _leaf_lines(sampled: SampledTrees, tree: int, leaves: np.ndarray) -> list[str]:
    """The rules of the largest of these leaves."""
    shown = rules_table(sampled, tree, all_missing=False).iloc[leaves].nlargest(LEAVES_SHOWN, "n")
    lines = [
        f"  {shortened(rule, LONGEST_CONDITION)}  →  {size_text(n, sampled.node_weight[0])}"
        for rule, n in zip(shown.rule, shown.n, strict=True)
    ]
    return lines + [f"  and {len(leaves) - len(shown)} smaller"] * (len(leaves) > len(shown))


def _effects(sampled: SampledTrees) -> str:
    if not sampled.design.terms:
        return ""
    weights = sampled.leaves.weight[sampled.leaves_of(sampled.best)]
    per_leaf = max(EFFECTS_PER_LEAF, EFFECTS_SHOWN // len(weights))
    table = strongest_effects(sampled, sampled.best, per_leaf)
    table = table[table.leaf.isin(np.argsort(-weights, kind="stable")[:LEAVES_SHOWN])]
    if table.empty:
        return section("Effects within leaves", f"No term has |t| of {CLEAR_T} or more.")
    rows = table[["estimate", "lower", "upper"]].to_numpy()
    texts = [effect_texts(sampled, row) for row in rows]
    columns = {
        "leaf": [str(leaf) for leaf in table.leaf],
        "term": [
            shortened(term, LONGEST_TERM) + step
            for term, step in zip(table.term, table.step, strict=True)
        ],
        sampled.link.effect: [estimate for estimate, _, _ in texts],
        "95% interval": [f"{lower} to {upper}" for _, lower, upper in texts],
        "t": [f"{t:.1f}" for t in table.t],
    }
    leaves = "leaf" if len(weights) <= LEAVES_SHOWN else f"of the {LEAVES_SHOWN} largest leaves"
    note = (
        f"The strongest terms in each {leaves}, where |t| is {CLEAR_T} or more: for the step shown "
        "in a number, or for a level against the commonest or the one named. Intervals take the "
        "tree as given."
    )
    return section("Effects within leaves", aligned(columns, left="term"), note)


def _variables(sampled: SampledTrees) -> str:
    use = variable_use(sampled).query("split_share > 0").head(VARIABLES_SHOWN)
    columns = {
        "column": [shortened(name, LONGEST_TERM) for name in use.feature],
        "in draws": [percent(share) for share in use.split_share],
        "at the root": [percent(share) for share in use.root_share],
        "rows split": [percent(share) for share in use.row_share],
    }
    title = f"Columns split on, across {counted(sampled.draws.size, 'draw')}"
    return "" if use.empty else section(title, aligned(columns, left="column"))


def _chains(sampled: SampledTrees) -> str:
    low, median, high = np.quantile(sampled.sizes[sampled.draws], [0.05, 0.5, 0.95], method="lower")
    sizes = f"The median draw has {counted(median, 'leaf', 'leaves')}; 90% have {low} to {high}."
    return section("Chains", "", f"{sizes} {verdict(sampled.history)}")
