"""Runs in the background, their limits, and other processes, from Python. tests/c/test_threads.c has the rest."""

import multiprocessing
import os
import pickle
import shutil
import signal
import threading
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import satu
from builder import Model, Tensor
from c.random_models import endless
from command import custom_model, running_total_model
from graphs import SAME, apply, conv, floats, initializer, variable
from test_packages import ADD_ONE, CHAIN, DOUBLE, as_folder, as_zip, contents

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")  # Python's, about any threads.


@pytest.fixture
def counter():
    """Counts up to its input, and so never reaches -1."""
    return satu.load(endless().build()).session()


def status_of(call, *arguments):
    with pytest.raises(satu.Error) as error:
        call(*arguments)
    return error.value.status


def test_a_started_run_can_be_polled_and_cancelled(counter):
    counter.start(-1)
    assert counter.wait(0) is None
    assert counter.wait(0.01) is None
    for call in (counter.invoke, counter.reset, counter.save, counter.inputs[0].read):
        assert status_of(call) == satu.Status.INVALID_ARGUMENT
    counter.cancel()
    assert status_of(counter.wait) == satu.Status.CANCELLED
    assert status_of(counter.wait) == satu.Status.INVALID_ARGUMENT
    counter.start(7)
    assert counter.wait()[0] == 7


def test_dropping_a_session_ends_its_run():
    threads = set(os.listdir("/proc/self/task"))
    session = satu.load(endless().build()).session()
    session.start(-1)
    (worker,) = set(os.listdir("/proc/self/task")) - threads
    del session
    while worker in os.listdir("/proc/self/task"):  # A joined thread can stay listed for a moment.
        os.sched_yield()


def test_timeout(counter):
    counter.timeout = 0.01
    assert status_of(counter.run, -1) == satu.Status.TIMED_OUT
    counter.timeout = None
    assert counter.run(7)[0] == 7
    for wrong in (0, -1, float("nan")):
        with pytest.raises(satu.Error, match="timeout must be above 0"):
            counter.timeout = wrong


@pytest.mark.parametrize("backend", ["cpu", "micro"])
def test_state_that_a_run_left_half_updated_is_not_used(backend):
    model = Model()
    start = initializer(model)
    start.op("ASSIGN_VARIABLE", [variable(start, "turns"), np.zeros(1, np.float32)], [])
    handle = variable(model, "turns")
    turns = apply(model, "ADD", model.op("READ_VARIABLE", [handle], Tensor([1])), np.ones(1, np.float32))
    model.op("ASSIGN_VARIABLE", [handle, turns], [])
    model.output(model.op("GATHER", [turns, model.input([1], "int32")], Tensor([1])))
    session = satu.load(model.build(), backends=backend).session()
    assert session.run([0])[0] == 1
    saved = session.save() if backend == "cpu" else None
    assert status_of(session.run, [5]) == satu.Status.BAD_DATA
    with pytest.raises(satu.Error, match="partly updated: reset or restore it"):
        session.run([0])
    if saved:
        assert status_of(session.save) == satu.Status.INVALID_ARGUMENT
        session.restore(saved)
        assert session.run([0])[0] == 2
        assert status_of(session.run, [5]) == satu.Status.BAD_DATA
    session.reset()
    assert session.run([0])[0] == 1


def test_another_thread_can_cancel(counter):
    done = threading.Event()

    def keep_cancelling():
        while not done.wait(0.002):
            counter.cancel()

    thread = threading.Thread(target=keep_cancelling)
    thread.start()
    status = status_of(counter.run, -1)
    done.set()
    thread.join()
    assert status == satu.Status.CANCELLED


@pytest.mark.parametrize("in_background", [False, True])
def test_ctrl_c_ends_a_run(counter, in_background):
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)  # Of CPU time, so the run has begun by then.
        (counter.start if in_background else counter.run)(-1)
        counter.wait()
    signal.signal(signal.SIGVTALRM, before)
    assert counter.run(7)[0] == 7


def test_memory_limit():
    session = satu.load(running_total_model()).session(memory_limit=4096)
    assert status_of(session.run, np.zeros(2000, np.float32)) == satu.Status.NO_MEMORY
    assert session.run([1, 2])[0].tolist() == [1, 2]


@pytest.mark.parametrize("threads", [1, 2])
def test_a_long_step_is_cut_without_changing_its_result(rng, threads):
    """For the portable kernels the whole is a long step, and a strip of it is not."""
    model, x = Model(), floats(rng, 1, 400, 128, 128)
    layer = [model.input([1, 40, 128, 128]), floats(rng, 1, 7, 7, 128), floats(rng, 128)]
    model.output(apply(model, "DEPTHWISE_CONV_2D", *layer, depth_multiplier=1, **SAME))
    session = satu.load(model.build(), threads, isa="portable").session()
    (whole,) = session.run(x)
    for start in range(0, 400, 40):
        (strip,) = session.run(x[:, max(start - 3, 0) : start + 43])
        np.testing.assert_array_equal(whole[:, start : start + 40], strip[:, min(start, 3) :][:, :40])


@pytest.mark.parametrize("form", ["bytes", "file", "zip", "folder"])
def test_a_model_pickles_even_after_its_files_are_gone(form, tmp_path):
    package = contents(ADD_ONE, DOUBLE, configs=["a.cfg"], **CHAIN) | {"metadata/a.cfg": b"KEY=value"}
    files = {"file": ADD_ONE, "zip": as_zip(package)} | {f"folder/{name}": data for name, data in package.items()}
    root = as_folder(files, tmp_path / "files")
    model = satu.load(ADD_ONE if form == "bytes" else root / form, backends=["reference"])
    shutil.rmtree(root)
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model))))
    is_package = form in ("zip", "folder")
    assert copy.session().run([1, 2, 3])[0].tolist() == ([4, 6, 8] if is_package else [2, 3, 4])
    assert (copy.isa, copy.config("KEY")) == ("reference", "value" if is_package else None)


def test_a_session_says_how_to_move_it(counter):
    with pytest.raises(TypeError, match="pickle its Model"):
        pickle.dumps(counter)


def negate(call):
    call.outputs[0].write(-call.inputs[0].read())


def run_elsewhere(model, saved, x):
    session = model.session()
    session.restore(saved)
    return session.run(x)[0].tolist()


@pytest.mark.parametrize("method", ["fork", pytest.param("forkserver", marks=pytest.mark.full), "spawn"])
def test_models_and_state_travel_to_other_processes(method):
    total = satu.load(running_total_model(), threads=2)
    custom = satu.load(custom_model("Negate"), custom_ops=[satu.CustomOp("Negate", negate)])
    session = total.session()
    session.run([1, 2])
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert pool.submit(run_elsewhere, total, session.save(), [10, 20]).result() == [11, 22]
        assert pool.submit(run_elsewhere, custom, custom.session().save(), [1, 2, 3, 4]).result() == [-1, -2, -3, -4]


def in_forked_child(job):
    child = multiprocessing.get_context("fork").Process(target=job, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_a_forked_child_uses_the_session_that_it_inherits(rng):
    model, x = Model(), floats(rng, 1, 32, 32, 16)
    model.output(conv(model, rng, model.input(x.shape)))
    session = satu.load(model.build()).session(pool=satu.Pool(2))

    def run_both_ways():
        np.testing.assert_array_equal(session.run(x), expected)
        session.start(x)
        np.testing.assert_array_equal(session.wait(), expected)

    expected = session.run(x)
    run_both_ways()
    in_forked_child(run_both_ways)
    run_both_ways()


def test_a_started_run_stays_with_the_parent(counter):
    def wait_in_vain():
        with pytest.raises(satu.Error, match="goes on only in the parent"):
            counter.wait()
        assert status_of(counter.invoke) == satu.Status.INVALID_ARGUMENT

    counter.start(-1)
    in_forked_child(wait_in_vain)
    assert counter.wait(0) is None
