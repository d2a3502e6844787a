"""`treed demo`."""

from argparse import Namespace
from collections.abc import Iterable

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from treed._arrays import Floats
from treed._datasets import CLICKSTREAM_TREE, purchase_probability, simulate_clickstream
from treed._sum.estimators import TreedSumClassifier
from treed._tree.estimators import TreedClassifier
from treed._tree.reports.coefficients import INTERCEPT_NAME, term_labels
from treed._tree.tree import Tree

CLEAR_T = 3
TERMS_SHOWN = 6
CART_SIZES = [4, 8, 16, 32]


def run(args: Namespace) -> None:
    visits, bought = simulate_clickstream(random_state=args.seed)
    print(
        f"Simulated data: {len(visits):,} visits to an online shop, {visits.shape[1]} variables, "
        f"{bought.mean():.1%} buyers.\nEvery fourth visit is held out for testing.",
        flush=True,
    )
    test = np.arange(len(visits)) % 4 == 3
    model = TreedClassifier(random_state=args.seed, n_jobs=args.n_jobs)
    tree = model.fit(visits[~test], bought[~test]).best_tree_

    print("\nThe true tree, with each leaf's effects on the log odds of buying:")
    for segment in CLICKSTREAM_TREE:
        _print_leaf(segment.rule, segment.slopes.items())
    print(f"\nThe tree found, with each leaf's effects that have |t| of {CLEAR_T} or more:")
    _print_tree(tree)

    summed = TreedSumClassifier(random_state=args.seed, n_jobs=args.n_jobs).fit(
        visits[~test], bought[~test]
    )
    print("\nA sum of trees reads as terms. The strongest, by their mean size in log odds:")
    for term in summed.terms().head(TERMS_SHOWN).itertuples():
        print(f"{term.importance:13.3f}  {term.term}")

    probabilities = {
        "the true model": purchase_probability(visits[test]),
        "treed, averaged over its draws": model.predict_proba(visits[test])[:, 1],
        f"treed, the tree above ({tree.n_leaves} leaves)": tree.predict_proba(visits[test])[:, 1],
        "treed, the sum of trees": summed.predict_proba(visits[test])[:, 1],
        **_rivals(pd.get_dummies(visits), bought, test),
    }
    print("\nTest log loss (lower is better):")
    for name, probability in probabilities.items():
        print(f"  {log_loss(bought[test], probability):.4f}  {name}")


def _print_tree(tree: Tree) -> None:
    effects = tree.coefficients().query(f"feature != {INTERCEPT_NAME!r} and abs(t) >= {CLEAR_T}")
    for leaf, rule in enumerate(tree.rules().rule):
        own = effects[effects.leaf == leaf]
        _print_leaf(rule, zip(term_labels(own), own.estimate, strict=True))


def _print_leaf(rule: str, slopes: Iterable[tuple[str, float]]) -> None:
    print(f"  {rule}", *(f"{slope:+13.3f}  {name}" for name, slope in sorted(slopes)), sep="\n")


def _rivals(X: pd.DataFrame, y: pd.Series, test: np.ndarray) -> dict[str, Floats]:
    logistic = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[~test], y[~test])
    cart = GridSearchCV(
        DecisionTreeClassifier(criterion="log_loss", min_samples_leaf=50, random_state=0),
        {"max_leaf_nodes": CART_SIZES},
        scoring="neg_log_loss",
        cv=3,
    ).fit(X[~test], y[~test])
    cart_name = f"a CART tree ({cart.best_estimator_.get_n_leaves()} leaves, by cross-validation)"
    rivals = {"one logistic regression": logistic, cart_name: cart}
    return {name: rival.predict_proba(X[test])[:, 1] for name, rival in rivals.items()}
