"""The index's checksum, against its definition and against the damage that files suffer."""

import numpy as np
import pytest

from swar import _core

pytestmark = pytest.mark.kernel


def mixed_in(state, word):
    state = (state ^ word) * 0x9E3779B97F4A7C15 % 2**64
    return (state << 29 | state >> 35) % 2**64


@pytest.mark.parametrize("size", [0, 1, 63, 64, 65, 1000])
def test_the_checksum_follows_its_definition(size):
    data = np.random.default_rng(size).integers(256, size=size, dtype=np.uint8)
    words = np.pad(data, (0, 64 - size % 64)).view("<u8").tolist()
    total = size
    for chain in range(8):
        state = 0x0101010101010101
        for word in words[chain::8]:
            state = mixed_in(state, word)
        total = mixed_in(total, state)
    assert _core.checksum(data) == total


def test_every_flipped_bit_and_every_swap_of_words_shows():
    words = np.arange(25, dtype=np.uint64)
    variants = []
    for at in range(len(words)):
        variants += [words ^ (words == at) * np.uint64(1 << bit) for bit in range(64)]
        for other in range(at):
            variants.append(words.copy())
            variants[-1][[at, other]] = other, at
    sums = {_core.checksum(each.view(np.uint8)) for each in variants}
    assert _core.checksum(words.view(np.uint8)) not in sums
