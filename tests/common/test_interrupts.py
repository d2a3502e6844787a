import os
import signal
import sys
import threading

import numpy as np
import pytest

from swar._common import interrupts
from swar._common.interrupts import QUICK_ROWS, interruptibly, stable_order


def test_a_long_call_gives_its_result_or_its_error():
    assert interruptibly(QUICK_ROWS + 1, int, "11", base=2) == 3
    with pytest.raises(ValueError, match="invalid literal"):
        interruptibly(QUICK_ROWS + 1, int, "x")


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_does_not_wait_for_a_long_call():
    released, ended = threading.Event(), threading.Event()

    def deaf():
        os.kill(os.getpid(), signal.SIGINT)
        try:
            released.wait(30)
        finally:
            ended.set()

    with pytest.raises(KeyboardInterrupt):
        interruptibly(QUICK_ROWS + 1, deaf)
    assert not ended.is_set()
    released.set()


@pytest.mark.parametrize("distinct", [1, 30, 10**6])
def test_texts_in_pieces_sort_as_they_do_whole(distinct, monkeypatch):
    monkeypatch.setattr(interrupts, "QUICK_TEXTS", 50)
    texts = np.random.default_rng(0).integers(distinct, size=1000).astype(str).astype(object)
    np.testing.assert_array_equal(stable_order(texts), np.argsort(texts, kind="stable"))
