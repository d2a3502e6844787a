"""A fitted sum in a model file, with every shape, range and index checked on the way back."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from swar._common.model_file import StoredModel
from swar._common.options import check_flag, check_float, check_int
from swar._common.paths import PathLike
from treed._arrays import LARGEST_NUMBER, MAX_LEVELS
from treed._data.features import NumericFeature
from treed._reports.history import SumTraces
from treed._storage.checks import Shape, expect
from treed._storage.history import history_entries, load_history
from treed._storage.schema import load_schema, named_arrays, save_model
from treed._sum.draws import MOST_CONDITIONS, Draws, Regions, SumLeaves
from treed._sum.fitted.model import FittedSum, Sample
from treed._sum.tables import Marginals
from treed._sum.variables import Coded, Coding, Variables

SCALARS = ("n_trees", "is_tabled", "pairs", "shift", "dispersion", "total_weight", "deviance")
LARGEST_VALUE = 1e150  # so that sums and squares of them stay finite


def save_sum(path: PathLike, fitted: FittedSum, options: dict[str, Any]) -> None:
    draws, marginals, sample = fitted.draws, fitted.marginals, fitted.sample
    header, arrays = history_entries(fitted.history)
    header |= {name: getattr(fitted, name) for name in SCALARS}
    header |= {"model": "sum", "monotone": list(fitted.monotone.items())}
    header |= {"groupings": draws.groupings, "unit": draws.unit}
    arrays |= named_arrays(region=draws.regions, leaf=draws.leaves, sample=sample, bin=marginals)
    arrays |= named_arrays(sample=sample.coded)
    arrays |= {f"effects_{at}": effects for at, effects in enumerate(draws.effects)}
    arrays |= {"intercepts": draws.intercepts, "pair_means": fitted.pair_means}
    arrays["code_shares"] = np.concatenate([[], *marginals.shares])
    save_model(path, fitted, options, header, arrays)


def load_sum(stored: StoredModel) -> FittedSum:
    header, schema = stored.header, load_schema(stored)
    expect(schema.family.has_normal_prior, "a sum cannot have its family")
    coding = Coding(schema.design)
    for at, feature in enumerate(coding.features):
        is_split = at < coding.n_split  # and so its codes are bytes
        is_numeric = isinstance(feature, NumericFeature)
        expect(
            is_split if is_numeric else not is_split or feature.n_codes <= MAX_LEVELS,
            "a role names a column wrongly",
        )
    by_bin = coding.n_split, 256
    shares = _bounded(stored, "code_shares", (int(coding.sizes.sum()),))
    expect((shares >= 0) & (shares <= 1), "a share is out of range")
    marginals = Marginals(
        coding,
        np.split(shares, np.cumsum(coding.sizes))[:-1],
        _bounded(stored, "bin_centers", by_bin),
        stored.array("bin_z_steps", np.int8, by_bin),
    )
    pairs = [_variables(pair, coding) for pair in header["pairs"]]
    is_tabled = check_flag("is_tabled", header["is_tabled"])
    expect(
        all(len(pair) == 2 for pair in pairs) and len(set(pairs)) == len(pairs) * is_tabled,
        "it has a bad pair",
    )
    monotone = {
        _variables([at], coding)[0]: check_int("a sign", sign, minimum=-1, maximum=1)
        for at, sign in header["monotone"]
    }
    expect(
        [isinstance(coding.features[at], NumericFeature) for at in monotone],
        "a category is monotone",
    )
    limits = {"minimum": -LARGEST_VALUE, "maximum": LARGEST_VALUE}
    return FittedSum(
        **schema.schema_fields,
        marginals=marginals,
        draws=_draws(stored, coding, schema.n_outputs),
        n_trees=check_int("n_trees", header["n_trees"]),
        is_tabled=is_tabled,
        pairs=pairs,
        pair_means=_bounded(stored, "pair_means", (len(pairs), schema.n_outputs)),
        shift=check_float("shift", header["shift"], **limits),
        monotone=monotone,
        dispersion=check_float("dispersion", header["dispersion"], above=0),
        total_weight=check_float("total_weight", header["total_weight"], above=0),
        deviance=check_float("deviance", header["deviance"]),
        sample=_sample(stored, coding),
        history=load_history(stored, SumTraces),
    )


def _bounded(
    stored: StoredModel, name: str, shape: Shape, dtype: type = np.float64
) -> NDArray[Any]:
    array = stored.array(name, dtype, shape)
    expect(
        np.abs(array, dtype=np.float64) <= LARGEST_VALUE, f"{name!r} holds a number out of range"
    )
    return array


def _below(
    stored: StoredModel, name: str, shape: Shape, limit: Any, dtype: type = np.int32
) -> NDArray[Any]:
    array = stored.array(name, dtype, shape)
    expect((array >= 0) & (array < limit), f"{name!r} holds an index out of range")
    return array


def _variables(listed_variables: list[Any], coding: Coding) -> Variables:
    """One variable, or two that trees split on."""
    count = len(coding.sizes) if len(listed_variables) == 1 else coding.n_split
    variables = tuple(check_int("a variable", at, maximum=count - 1) for at in listed_variables)
    expect(
        len(variables) in (1, 2) and list(variables) == sorted(set(variables)), "it has a bad pair"
    )
    return variables


def _draws(stored: StoredModel, coding: Coding, n_outputs: int) -> Draws:
    intercepts = _bounded(stored, "intercepts", (None, n_outputs))
    variables = _below(stored, "region_variables", (None,), coding.n_split)
    conditions = _below(stored, "region_conditions", (None,), len(variables))
    starts = _below(stored, "region_starts", (None,), len(conditions) + 1, np.int64)
    lengths = np.diff(starts)
    expect(
        len(intercepts) and starts[0] == 0 and starts[-1] == len(conditions),
        "its draws are incomplete",
    )
    expect((lengths > 0) & (lengths <= MOST_CONDITIONS), "a region has a bad number of conditions")
    owners = np.repeat(np.arange(len(lengths), dtype=np.int64), lengths)
    keys = owners * coding.n_split + variables[conditions]
    expect(len(np.unique(keys)) == len(keys), "a region has a variable twice")
    regions = _below(stored, "leaf_regions", (None,), len(lengths))
    groupings = [_variables(grouping, coding) for grouping in stored.header["groupings"]]
    return Draws(
        intercepts=intercepts,
        regions=Regions(
            starts,
            conditions,
            variables,
            stored.array("region_codes", np.uint64, (len(variables), 4)),
        ),
        leaves=SumLeaves(
            regions,
            _below(stored, "leaf_slots", regions.shape, intercepts.size),
            _bounded(stored, "leaf_levels", regions.shape),
            _bounded(stored, "leaf_slopes", regions.shape),
        ),
        groupings=groupings,
        effects=[
            _bounded(stored, f"effects_{at}", intercepts.shape + coding.shape(grouping), np.float32)
            for at, grouping in enumerate(groupings)
        ],
        unit=check_float("unit", stored.header["unit"], above=0, maximum=2 * LARGEST_NUMBER),
    )


def _sample(stored: StoredModel, coding: Coding) -> Sample:
    weights = _bounded(stored, "sample_weights", (None,), np.float32)
    expect(len(weights) and weights.min() > 0, "its rows must have positive weights")
    split, others = np.split(coding.sizes[:, None], [coding.n_split])
    coded = Coded(
        _below(stored, "sample_codes", (len(split), len(weights)), split, np.uint8),
        _below(stored, "sample_levels", (len(others), len(weights)), others),
    )
    return Sample(coded, weights, _bounded(stored, "sample_offset", weights.shape, np.float32))
