"""Fits one table with whichever treed is on the path, from a pickle on stdin to one on stdout.

It uses only the public names of release 1.0.0.
"""

import pickle
import sys
import time

import treed


def measure(family, X, y, X_test, options) -> dict:
    if family == "binomial":
        model = treed.TreedClassifier(**options)
    else:
        model = treed.TreedRegressor(family=family, **options)
    start, cpu_start = time.perf_counter(), time.process_time()
    model.fit(X, y)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    diagnostics = model.diagnostics()

    def means(fitted):
        return (
            fitted.predict_proba(X_test)[:, 1] if family == "binomial" else fitted.predict(X_test)
        )

    return {
        "seconds": seconds,
        "cpu": cpu_seconds,
        "agree": diagnostics.chains_agree,
        "r_hat": diagnostics.convergence.r_hat.max(),
        "ess": diagnostics.convergence.ess.min(),
        "leaves": model.best_tree_.apply(X),
        "means": means(model),
        "tree_means": means(model.best_tree_),
    }


if __name__ == "__main__":
    *table, runs = pickle.load(sys.stdin.buffer)
    measure(*table, {"max_depth": 0})  # the first fit also imports
    pickle.dump([measure(*table, options) for options in runs], sys.stdout.buffer)
