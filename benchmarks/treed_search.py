"""The single tree's search beside that of release 1.0.0. A part is a table's name.

The release's wheel comes from the git history, so this needs a full clone, and Linux on x86-64.
"""

import io
import itertools
import os
import pickle
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Bench, report
from scipy.stats import gmean
from sklearn.metrics import adjusted_rand_score
from treed_tables import TARGETS, Table

import treed
from swar._common.parallel import Control
from treed._tree.sampler.chain import new_chain
from treed._tree.sampler.problem import Target

RELEASE = "ba1c1b1"
TABLES = [name for name in TARGETS if name != "datacar"]
SEEDS = range(4)
MAX_LEAVES = 6
SAME_TREE = 0.9  # the mean adjusted Rand index
SCORE_ERROR = 0.01
HERE = Path(__file__).parent


def run(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as release:
        unpack_release(release)
        paths = {"1.0.0": release, "now": str(Path(treed.__file__).parents[1])}
        rows = [row for name in filter(bench.wants, TABLES) for row in compare(bench, name, paths)]
    report(f"Four seeds, {bench.threads} threads; ARI and score at max_leaves={MAX_LEAVES}", rows)
    old, new = (pd.DataFrame(rows[first::2]) for first in (0, 1))

    def count(measure: str, holds) -> dict:
        return {"measure": measure, "1.0.0": int(holds(old).sum()), "now": int(holds(new).sum())}

    def ratio(measure: str, column: str) -> dict:
        return {"measure": measure, "1.0.0": 1, "now": float(gmean(new[column] / old[column]))}

    totals = [
        count("Seeds agree", lambda t: t["ARI"] >= SAME_TREE),
        count(
            "Seeds agree, and none scores below 1.0.0's best",
            lambda t: (t["ARI"] >= SAME_TREE) & (t["worst score"] > -SCORE_ERROR),
        ),
        count(
            "Seeds agree, and none scores below 1.0.0's best of its size",
            lambda t: (t["ARI"] >= SAME_TREE) & (t["size for size"] > -SCORE_ERROR),
        ),
        count("Chains agree at the defaults, for most seeds", lambda t: t["agreeing"] > 2),
        ratio("Effective draws a CPU second", "ESS/s"),
        ratio("Test loss", "loss"),
        ratio("Test loss of best_tree_", "tree's loss"),
        ratio("Time of a default fit", "seconds"),
        ratio("CPU time of a default fit", "CPU s"),
    ]
    report(f"Of {len(new)} tables; ratios are geometric means", totals)


def unpack_release(folder: str) -> None:
    def git(*arguments: str) -> bytes:
        return subprocess.check_output(["git", "-C", HERE.parent, *arguments])

    names = git("ls-tree", "--name-only", RELEASE, "wheelhouse/").decode().split()
    wheel = next(name for name in names if "linux" in name and "x86_64" in name)
    zipfile.ZipFile(io.BytesIO(git("show", f"{RELEASE}:{wheel}"))).extractall(folder)


def compare(bench: Bench, name: str, paths: dict[str, str]) -> list[dict]:
    """Scores are under one prior, the present one, and are counted from the release's best."""
    table, rows = Table.read(bench.data, name), []
    target, released = table.target(max_leaves=MAX_LEAVES), {}
    for version, fits in fit_in_turns(paths, table, bench.threads).items():
        defaults, limited = (pd.DataFrame(fits[first::2]) for first in (0, 1))
        scores = pd.Series(
            [score_partition(target, leaves) for leaves in limited.leaves], limited.leaves.map(max)
        )
        released = released or scores.groupby(level=0).max().to_dict()
        best = max(released.values())
        gains = [score - released.get(size, best) for size, score in scores.items()]
        pairs = itertools.combinations(limited.leaves, 2)
        rows.append(
            {
                "table": name,
                "version": version,
                "ARI": float(np.mean([adjusted_rand_score(*pair) for pair in pairs])),
                "worst score": round(scores.min() - best, 2),
                "size for size": round(min(gains), 2),
                "CPU s at the limit": limited.cpu.mean(),
                "agreeing": int(defaults.agree.sum()),
                "R-hat": defaults.r_hat.median(),
                "ESS/s": defaults.ess.sum() / defaults.cpu.sum(),
                "loss": defaults.means.map(table.loss).mean(),
                "tree's loss": defaults.tree_means.map(table.loss).mean(),
                "seconds": defaults.seconds.mean(),
                "CPU s": defaults.cpu.mean(),
            }
        )
    return rows


def fit_in_turns(paths: dict[str, str], table: Table, threads: int) -> dict[str, list[dict]]:
    """By version, each seed at the defaults and with the limit. Turns even out a noisy machine."""
    fits: dict[str, list[dict]] = {version: [] for version in paths}
    for seed, (version, path) in itertools.product(SEEDS, paths.items()):
        runs = [
            {"max_leaves": limit, "random_state": seed, "n_jobs": threads}
            for limit in (None, MAX_LEAVES)
        ]
        output = subprocess.check_output(
            [sys.executable, "-Wignore", HERE / "treed_search_fits.py"],
            input=pickle.dumps((table.family, table.X, table.y, table.X_test, runs)),
            env=os.environ | {"PYTHONPATH": path},
        )
        fits[version] += pickle.loads(output)
    return fits


def score_partition(target: Target, leaves: np.ndarray) -> float:
    """The log marginal likelihood but for a constant, as a tree that splits on the leaf's id."""
    count, no = leaves.max() + 1, np.zeros(1, np.uint8)
    problem = replace(
        target.problem,
        codes=leaves.astype(np.uint8)[None],
        n_codes=np.array([count], np.int32),
        is_categorical=no,
        has_missing=no,
    )
    leaf = [-1, 0, 0, 0, 0]
    nodes = [node for cut in range(1, count) for node in ([0, 2**cut - 1, 0, 0, 0], leaf)]
    chain, _ = new_chain(replace(target, problem=problem), 0, Control())
    chain.move_to(np.array([*nodes, leaf], np.int64).tobytes())
    return chain.log_marginal_likelihood
