"""Ctrl-C and SIGTERM at chosen moments. tests/speed/test_interrupts.py tries random ones."""

import json
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

import medreview
from medreview import interrupts
from medreview.api import results
from medreview.client.sessions import connect
from tests.commands import command, python
from tests.endpoint import error, held_until, silent
from tests.store.helpers import APP, process, wait_until

OVERLAP = ["--judge-model", "baseline:source-overlap"]


@pytest.fixture
def launch(endpoint):
    return ["run", "med_dialog", "--data", "sample", "-m", "writer", "-b", endpoint.url, *OVERLAP, "--json"]


@pytest.fixture
def handled():
    """The signals that reach a handler of the caller's own."""
    received = []
    before = [signal.signal(number, lambda n, _: received.append(n)) for number in interrupts.SIGNALS]
    yield received
    for number, handler in zip(interrupts.SIGNALS, before, strict=True):
        signal.signal(number, handler)


def busy(_):
    """Keeps a run going, with no call in flight for a stop to wait on."""
    return error(503, "Busy", {"Retry-After": "20"})


def run_in_python(endpoint):
    return medreview.run("med_dialog", "writer", data="sample", base_url=endpoint.url, judges=[])


def signal_once(condition, number=signal.SIGINT):
    def send():
        wait_until(condition)
        signal.pthread_kill(threading.main_thread().ident, number)

    threading.Thread(target=send, daemon=True).start()


def test_a_signal_inside_a_lock_is_raised_only_after_the_database_is_closed(cli):
    """The signal comes just as `threading` has taken a lock, and before the block that would release it."""
    sent, finished = [], []

    def on_return(frame, event, _):
        if event == "c_return" and frame.f_code is threading.Condition.__enter__.__code__ and not sent:
            sent.append(True)
            signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), connect() as session:
            sys.setprofile(on_return)
            finished.append(session(results.all_runs))
    finally:
        sys.setprofile(None)
        signal.signal(signal.SIGINT, before)
    assert (sent, finished) == ([True], [[]])
    with command("runs") as child:
        assert child.wait() == 0


@pytest.mark.parametrize("number", interrupts.SIGNALS)
def test_a_signal_stops_every_run_of_the_command(cli, endpoint, launch, number):
    endpoint.script |= {"writer": busy, "other": busy}
    with command(*launch, "-m", "other") as child:
        wait_until(lambda: endpoint.calls("writer") and endpoint.calls("other"))
        assert any("under way" in line for line in child.stderr)
        child.send_signal(number)
        out, err = child.communicate()
    assert (child.returncode, [summary["status"] for summary in json.loads(out)]) == (1, ["stopped"] * 2)
    assert err.count("Go on with: medreview resume") == 2


@pytest.mark.parametrize("app", [nullcontext, lambda: process(APP)], ids=["alone", "beside the app"])
def test_ctrl_c_gives_up_a_test_call_and_no_run_begins(cli, endpoint, launch, app):
    answer = threading.Event()
    endpoint.fail_checks.add("writer")
    endpoint.script["writer"] = held_until(answer)
    with app():
        with command(*launch) as child:
            wait_until(lambda: endpoint.seen)
            child.send_signal(signal.SIGINT)
            out, err = child.communicate()
        assert (child.returncode, out, err.count("\n")) == (1, "", 1), err
        answer.set()
        later = cli(*launch).json["run"]
        assert [summary["run"] for summary in cli("runs", "--json").json] == [later]


def test_ctrl_c_gives_up_a_download_that_never_answers(cli):
    code = """
import threading
from medreview.tasks import catalogue
catalogue.load = lambda *_: (print("loading"), threading.Event().wait())
main()
"""
    with python(code, "run", "med_dialog", "-m", "baseline:extract", *OVERLAP) as child:
        assert child.stdout.readline() == "loading\n"
        child.send_signal(signal.SIGINT)
        assert (child.wait(), child.stderr.read().count("\n")) == (1, 1)
    assert cli("runs", "--json").json == []


def test_a_second_ctrl_c_does_not_wait_for_calls(cli, endpoint, launch):
    endpoint.script["writer"] = held_until(answer := threading.Event())
    code = "from medreview.jobs import worker; worker.GRACE_SECONDS = 3600; main()"
    with python(code, *launch, "-v", "--name", "trial") as child:
        wait_until(endpoint.calls)
        child.send_signal(signal.SIGINT)
        assert any("Stopping." in line for line in child.stderr)
        child.send_signal(signal.SIGINT)
        assert child.wait() == 1
        assert "Traceback" not in child.stderr.read()
    answer.set()
    assert cli("resume", "trial", "--json").json["scored"] == 5


@pytest.mark.parametrize(("number", "passed_on"), [(signal.SIGINT, []), (signal.SIGTERM, [signal.SIGTERM])])
def test_python_gets_the_stopped_run_and_its_own_handler_back(endpoint, handled, number, passed_on):
    endpoint.script["writer"] = busy
    handler = signal.getsignal(number)
    signal_once(endpoint.calls, number)
    assert run_in_python(endpoint).status == "stopped"
    assert (signal.getsignal(number), handled) == (handler, passed_on)


def test_python_is_interrupted_before_a_run_begins(cli, endpoint, handled):
    endpoint.fail_checks.add("writer")
    endpoint.script["writer"] = silent
    signal_once(lambda: endpoint.seen)
    with pytest.raises(KeyboardInterrupt):
        run_in_python(endpoint)
    assert (handled, cli("runs", "--json").json) == ([signal.SIGINT], [])


def test_a_run_in_another_thread_leaves_signals_to_the_main_one(endpoint, handled):
    answer = threading.Event()
    endpoint.script["writer"] = held_until(answer)
    with ThreadPoolExecutor() as pool:
        summary = pool.submit(run_in_python, endpoint)
        wait_until(endpoint.calls)
        signal.raise_signal(signal.SIGINT)
        answer.set()
    assert (summary.result().outputs, handled) == (5, [signal.SIGINT])


def test_the_app_stops_on_a_signal_that_comes_as_it_shows_its_address(app):
    process = app.start().process
    app.stop()
    assert process.returncode == 0
