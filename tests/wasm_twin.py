"""A pytest plug-in that repeats the tests' runs in WebAssembly: `pytest -p wasm_twin tests/ops`.

Each model that `oracle.check` or `Net.check` gets must give there what the portable kernels give here.
"""

import itertools

import numpy as np
import pytest

import wasm

WAYS = itertools.cycle([{"relaxed": relaxed, "threads": threads} for relaxed in (False, True) for threads in (1, 1, 2)])


def travels(array):
    return isinstance(array, np.ndarray) and array.dtype.kind in "biufc"


@pytest.fixture(scope="session")
def twin_host():
    host = wasm.Node()
    yield host
    host.close()


@pytest.fixture(autouse=True)
def repeat_in_wasm(twin_host, monkeypatch):
    import oracle
    import satu
    import tuned

    def repeat(data, steps, tolerance):
        session = satu.load(data, isa="portable").session()
        ports = [*session.inputs, *session.outputs]
        if not all(travels(x) for step in steps for x in step) or not all(port.dtype.kind in "biufc" for port in ports):
            return
        twin = wasm.Model(twin_host, data, **next(WAYS))
        for inputs in steps:
            for index, (got, want) in enumerate(zip(twin.run(*inputs), session.run(*inputs), strict=True)):
                oracle.assert_same(got, want, f"output {index} on {twin.isa}", 2 * tolerance)

    def check_steps(model, steps, expected=None, tolerance=oracle.FLOAT_TOLERANCE, micro=True, **load):
        wanted = plain_steps(model, steps, expected, tolerance, False, **load)
        if not load and isinstance(source := oracle._source(model), bytes):
            repeat(source, [oracle._inputs(model, inputs) for inputs in steps], tolerance)
        return wanted

    def check_net(net, *outputs, steps=None, tolerance=oracle.FLOAT_TOLERANCE):
        wanted = plain_net(net, *outputs, steps=steps, tolerance=tolerance)
        repeat(net.build(), steps or [net.feeds], tolerance)
        return wanted

    plain_steps, plain_net = oracle.check_steps, tuned.Net.check
    monkeypatch.setattr(oracle, "check_steps", check_steps)
    monkeypatch.setattr(tuned.Net, "check", check_net)
    monkeypatch.setattr(oracle, "configurations", lambda: [{"backends": "reference"}])
