"""Programs written against a release keep working, and its model files keep predicting."""

import json

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import swar
import treed

from .record import HERE, command_flags, public_callables, results

RELEASES = sorted(path.parent for path in HERE.glob("*/callables.json"))
# Users get these from other calls; their constructors take private objects.
NOT_CONSTRUCTED = ("swar.Interactions", "treed.Tree", "treed.Diagnostics", "treed.RatingTable")
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def recorded(release, name):
    return json.loads((release / f"{name}.json").read_text(encoding="utf-8"))


def test_the_first_release_is_recorded():
    assert RELEASES[0].name == "1.0.0"


@each_release
def test_every_call_still_binds_with_the_same_defaults(release):
    today = public_callables()
    for path, parameters in recorded(release, "callables").items():
        if path in NOT_CONSTRUCTED:
            assert path in today
            continue
        assert (today[path] is None) == (parameters is None), path
        now = {name: rest for name, *rest in today[path] or []}
        for place, (name, kind, default) in enumerate(parameters or []):
            assert now[name][0] == kind, (path, name)
            default_now = now.pop(name)[1]
            if name == "moves":  # the default is all of them, and a new one changes only the draws
                assert default_now.startswith(default.rstrip(")")), path
            else:
                assert default in (None, default_now), (path, name)
            assert kind != "POSITIONAL_OR_KEYWORD" or today[path][place][0] == name, (path, name)
        required = [name for name, (kind, default) in now.items() if default is None]
        assert required == [], path


@each_release
def test_every_command_line_still_parses(release):
    today = command_flags()
    for command, flags in recorded(release, "flags").items():
        now = today[command]
        for flag, (nargs, required, choices) in flags.items():
            nargs_now, required_now, choices_now = now.pop(flag)
            assert nargs_now == nargs or (nargs is None and nargs_now in "?+"), (command, flag)
            assert required or not required_now, (command, flag)
            assert choices_now is None or set(choices) <= set(choices_now), (command, flag)
        assert [flag for flag, (_, required, _) in now.items() if required] == [], command


@pytest.mark.kernel
@pytest.mark.parametrize(
    "path", sorted(HERE.glob("*/*.npz")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_saved_model_predicts_what_it_did(path):
    model = (swar if path.name.startswith("swar") else treed).load(path)
    found = results(model, pd.read_csv(path.with_name("rows.csv")))
    assert_frame_equal(found, pd.read_csv(path.with_suffix(".csv")), check_dtype=False, rtol=1e-6)
