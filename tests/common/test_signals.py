"""SIGTERM and Ctrl-C leave nothing behind, and a terminal is never sent a name's escapes."""

import signal
import subprocess
import sys
import threading

import pytest

import swar._cli
import treed._cli
from swar._common.paths import atomic_path

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends signals")

STALLED_WRITE = """
import sys, tempfile, time
from swar._common import cli, paths

def write(_):
    with paths.atomic_path("out.csv") as temporary:
        temporary.write_text("half")
        print(flush=True)
        time.sleep(60)

def command(_):
    with tempfile.TemporaryDirectory(dir="."):
        write(_)

parser = cli.Parser()
parser.set_defaults(handler=command)
sys.exit(cli.run(parser, []) if sys.argv[1] == "command" else write(None))
"""


@pytest.mark.parametrize("caller", ["command", "script"])
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_signal_leaves_the_old_file_and_nothing_else(caller, name, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    number, command = signal.Signals[name], [sys.executable, "-c", STALLED_WRITE, caller]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        process.stdout.readline()
        process.send_signal(number)
        errors = process.communicate(timeout=30)[1]
    is_ctrl_c = name == "SIGINT"
    assert process.returncode == (130 if is_ctrl_c and caller == "command" else -number)
    assert bool(errors) == (is_ctrl_c and caller == "script")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]


def test_a_programs_own_handler_and_other_threads_are_left_alone(tmp_path):
    def write(name, then=lambda: None):
        with atomic_path(tmp_path / name) as temporary:
            temporary.touch()
            then()

    heard = []
    before = signal.signal(signal.SIGTERM, lambda number, _: heard.append(number))
    try:
        write("handled", lambda: signal.raise_signal(signal.SIGTERM))
    finally:
        signal.signal(signal.SIGTERM, before)
    (thread := threading.Thread(target=write, args=["threaded"])).start()
    thread.join()
    write("plain")
    assert (heard, signal.getsignal(signal.SIGTERM)) == ([signal.SIGTERM], before)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["handled", "plain", "threaded"]


@pytest.mark.parametrize("is_terminal", [True, False])
def test_an_id_is_text_on_a_terminal_and_exact_in_a_pipe(
    is_terminal, tmp_path, capsys, monkeypatch
):
    (log := tmp_path / "log.csv").write_text("user,item\np,a\nq,a\nq,b\x1b[2J\x9bc\n", "utf-8")
    monkeypatch.setattr("sys.stdout.isatty", lambda: is_terminal)
    assert swar._cli.main(["recommend", str(log), "--user", "p"]) == 0
    assert (r"b\x1b[2J\x9bc" if is_terminal else "b\x1b[2J\x9bc") in capsys.readouterr().out


@pytest.mark.parametrize(("main", "name"), [(swar._cli.main, "rules"), (treed._cli.main, "show")])
def test_an_error_shows_an_escape_as_text(main, name, capsys):
    assert main([name, "no\x1b[2J.npz"]) == 1
    with pytest.raises(SystemExit):
        main([name, "model.npz", "--\x1b[2J"])
    errors = capsys.readouterr().err
    assert (errors.count(r"\x1b[2J"), errors.count("\x1b")) == (2, 0)
