import json
import zipfile

import numpy as np
import pytest

from swar._common.model_file import FileFormat, is_model_file, pack_text, read_model, write_model

FORMAT = FileFormat("swar")
NAMES = ["", "007", "名前", "a\0b"]
GRID = np.asfortranarray(np.arange(6.0).reshape(2, 3))


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.any"
    write_model(path, FORMAT, {"k": np.int64(4)}, {"grid": GRID, **pack_text("names", NAMES)})
    return path


def contents(path):
    with read_model(path, FORMAT) as stored:
        grid = stored.array("grid", np.float64, (2, None))
        return stored.header["k"], grid.tolist(), stored.text("names")


def rewrite(path, **changes):
    with np.load(path) as archive:
        arrays = dict(archive)
    with path.open("wb") as file:
        np.savez(file, **arrays | changes)


def test_a_file_reads_back_under_its_own_name(path):
    assert contents(path) == (4, GRID.tolist(), NAMES)
    assert list(path.parent.iterdir()) == [path]
    assert is_model_file(path)
    assert not is_model_file(__file__)


def test_every_truncation_is_refused(path):
    whole = path.read_bytes()
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="damaged"):
            contents(path)


@pytest.mark.parametrize("mask", [0x01, 0x0C, 0xFF])
def test_every_flipped_byte_is_refused_or_harmless(path, mask):
    whole, expected = path.read_bytes(), contents(path)
    for position in range(len(whole)):
        damaged = bytearray(whole)
        damaged[position] ^= mask
        path.write_bytes(damaged)
        try:
            assert contents(path) == expected
        except ValueError as error:
            assert "damaged" in str(error)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"grid": GRID.astype(np.float32)}, "holds float32"),
        ({"grid": GRID.T}, "shape"),
        ({"grid": np.array([None])}, "damaged"),
        ({"names_offsets": np.array([0, 99])}, "do not span"),
        ({"names_offsets": np.array([0, 5, 3, 12])}, "out of order"),
        ({"header": np.frombuffer(b"[]", np.uint8)}, "damaged"),
    ],
)
def test_a_well_formed_file_with_wrong_contents_is_refused(path, changes, message):
    rewrite(path, **changes)
    with pytest.raises(ValueError, match=message):
        contents(path)


@pytest.mark.parametrize(
    ("package", "version", "message"), [("swar", 2, "newer version"), ("treed", 1, "treed model")]
)
def test_a_file_for_another_reader_says_so(path, package, version, message):
    header = json.dumps({"package": package, "format_version": version})
    rewrite(path, header=np.frombuffer(header.encode(), np.uint8))
    with pytest.raises(ValueError, match=message):
        contents(path)


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_file_that_was_packed_again_opens_only_if_numpy_could_have_packed_it(path, method):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    if method == zipfile.ZIP_DEFLATED:
        assert contents(path) == (4, GRID.tolist(), NAMES)
    else:
        with pytest.raises(ValueError, match=r"damaged.*packed"):
            contents(path)


def test_objects_are_never_pickled(path):
    with pytest.raises(TypeError, match="Python objects"):
        write_model(path, FORMAT, {}, {"ids": np.array([{}])})
    assert contents(path)[0] == 4


def test_a_file_passes_through_the_migrations_after_its_version(path):
    def appending(step):
        def migrate(stored):
            stored.header["k"] = f"{stored.header['k']}{step}"
            return stored

        return migrate

    steps = (appending("a"), appending("b"))
    with read_model(path, FileFormat("swar", steps)) as stored:
        assert stored.header["k"] == "4ab"
    write_model(path, FileFormat("swar", steps[:1]), {"k": 4}, {})
    with read_model(path, FileFormat("swar", steps)) as stored:
        assert stored.header["k"] == "4b"
