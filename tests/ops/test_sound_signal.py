"""TFLite Micro's Signal operators and CIRCULAR_BUFFER, against its interpreter from PyPI."""

import numpy as np
import pytest

import exported
import oracle
import satu
from builder import Tensor, constant, fed, single_op
from oracle import pick, random_data, random_shape
from sounds import FILE_TYPES, run_tflm

FLAG = {"shape": [], "dtype": "bool"}


def check(model, steps=None, written=None):
    """`written` gives, for TFLite Micro's outputs, where it has written the first. satu has zeros elsewhere."""
    steps = steps or [model.feeds]
    expected = run_tflm(model, steps)
    for outputs in expected if written else []:
        outputs[0] = np.where(written(outputs), outputs[0], outputs[0].dtype.type(0))
    return oracle.check_steps(model, steps, expected, tolerance=0)


def runs(rng, shape, dtype="int16", count=8):
    return [[random_data(rng, shape, dtype)] for _ in range(count)]


def any_magnitude(rng, shape, dtype):
    values = random_data(rng, shape, dtype)
    return values >> rng.integers(0, 8 * values.itemsize, values.shape).astype(dtype)


def framer(rng):
    size = int(rng.integers(1, 12))
    step, frames, rows = int(rng.integers(1, size + 1)), int(rng.integers(1, 4)), random_shape(rng, 0, 2, most=3)
    options = {"frame_size": size, "frame_step": step, "prefill": bool(rng.integers(2))}
    steps = runs(rng, [*rows, frames * step])
    outputs = [Tensor([*rows, frames, size], "int16"), Tensor(**FLAG)]
    return single_op("SignalFramer", [fed(*steps[0])], outputs, custom=options), steps, options


@pytest.mark.covers("SIGNAL_FRAMER")
def test_framer(rng):
    for _ in range(12):
        model, steps, options = framer(rng)
        frames = model.outputs[0].shape[-2]
        queued = np.arange(1, len(steps) * frames + 1).reshape(len(steps), frames, 1) * options["frame_step"]
        whole = iter((queued >= options["frame_size"]) | options["prefill"])
        check(model, steps, lambda _, whole=whole: next(whole))


@pytest.mark.covers("SIGNAL_STACKER")
def test_stacker(rng):
    for _ in range(12):
        channels, left, right = (int(rng.integers(least, 4)) for least in (1, 0, 0))
        options = {"num_channels": channels, "stacker_left_context": left, "stacker_right_context": right}
        options["stacker_step"] = int(rng.integers(1, left + right + 2))
        steps, outputs = runs(rng, [channels]), [Tensor([channels * (left + 1 + right)], "int16"), Tensor(**FLAG)]
        check(single_op("SignalStacker", [fed(*steps[0])], outputs, custom=options), steps, lambda out: out[1])


@pytest.mark.covers("SIGNAL_DELAY")
def test_delay(rng):
    for length in [0, *rng.integers(1, 14, 10).tolist()]:
        shape = random_shape(rng, 1, 3)
        steps = runs(rng, shape)
        check(
            single_op("SignalDelay", [fed(*steps[0])], Tensor(shape, "int16"), custom={"delay_length": length}), steps
        )


@pytest.mark.covers("SIGNAL_OVERLAP_ADD")
@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_overlap_add(rng, dtype):
    for _ in range(8):
        *rows, frames, size = shape = random_shape(rng, 2, 4, most=6)
        options = {"T": FILE_TYPES[dtype], "frame_step": int(rng.integers(1, size + 1))}
        steps, output = runs(rng, shape, dtype), Tensor([*rows, frames * options["frame_step"]], dtype)
        check(single_op("SignalOverlapAdd", [fed(*steps[0])], output, custom=options), steps)


@pytest.mark.covers("SIGNAL_WINDOW")
def test_window(rng):
    for shift in [0, 12, 15, *rng.integers(0, 32, 7).tolist()]:
        shape = random_shape(rng, 1, 3, most=9)
        inputs = [fed(random_data(rng, shape, "int16")), random_data(rng, shape[-1:], "int16")]
        check(single_op("SignalWindow", inputs, Tensor(shape, "int16"), custom={"shift": shift}))


@pytest.mark.covers("SIGNAL_FFT_AUTO_SCALE")
def test_fft_auto_scale(rng):
    frames = [random_data(rng, [7], "int16") >> shift for shift in [0] * 30 + [*range(16)] * 2]
    frames += [np.int16(frame) for frame in ([0] * 7, [9, -32768, 5, 0, 1, 2, 3], [1, 2, 3, 4, 5, -32768, -7])]
    model = single_op("SignalFftAutoScale", [fed(frames[0])], [Tensor([7], "int16"), Tensor([], "int32")], custom=b"")
    check(model, [[frame] for frame in frames])


def transform(rng, name, dtype, length):
    rows = random_shape(rng, 0, 2, most=2)
    given = length + 2 if name == "SignalIrfft" else pick(rng, length, int(rng.integers(1, length + 1)))
    steps = runs(rng, [*rows, given], dtype, 3)
    if dtype != "float32":  # Full swing at one frequency, which comes nearest to wrapping.
        steps[0][0] = np.where(np.indices(steps[0][0].shape)[-1] % 4 < 2, *(np.iinfo(dtype).max, np.iinfo(dtype).min))
        steps[0][0] = steps[0][0].astype(dtype)
    output = Tensor([*rows, length if name == "SignalIrfft" else length + 2], dtype)
    return single_op(name, [fed(*steps[0])], output, custom={"T": FILE_TYPES[dtype], "fft_length": length}), steps


@pytest.mark.covers("SIGNAL_RFFT", "SIGNAL_IRFFT")
@pytest.mark.parametrize("dtype", ["int16", "int32", "float32"])
@pytest.mark.parametrize("name", ["SignalRfft", "SignalIrfft"])
def test_transforms(rng, name, dtype):
    for length in (4, 6, 8, 10, 16, 32, 60, 256, 400, 480, 512, 1024):
        check(*transform(rng, name, dtype, length))


@pytest.mark.covers("SIGNAL_ENERGY")
def test_energy(rng):
    for bins in rng.integers(1, 20, 8).tolist():
        start, end = sorted(rng.integers(0, bins + 1, 2).tolist())
        options = {"start_index": start, "end_index": end}
        x, written = random_data(rng, [2 * bins], "int16"), np.isin(np.arange(bins), range(start, end))
        check(
            single_op("SignalEnergy", [fed(x)], Tensor([bins], "uint32"), custom=options), None, lambda _, w=written: w
        )


def filter_bank(rng, channels=5, bins=20, weights=30, **tables):
    widths = rng.integers(0, 8, channels + 1)
    lists = {"bins": rng.integers(0, bins - widths + 1), "weights": rng.integers(0, weights - widths + 1)}
    lists = lists | {"widths": widths} | {name.removeprefix("first_"): table for name, table in tables.items()}
    inputs = [fed(random_data(rng, [bins], "uint32")), *(random_data(rng, [weights], "int16") for _ in range(2))]
    inputs += [np.int16(table) for table in lists.values()]
    return single_op("SignalFilterBank", inputs, Tensor([channels], "uint64"), custom={"num_channels": channels})


@pytest.mark.covers("SIGNAL_FILTER_BANK")
def test_filter_bank(rng):
    for channels in range(1, 9):
        check(filter_bank(rng, channels))


@pytest.mark.covers("SIGNAL_SQUARE_ROOT")
def test_square_root(rng):
    roots = [*any_magnitude(rng, [1000], "uint32").tolist(), 1, 2**15, 65535, 65536, 2**31, 2**32 - 1]
    edges = [root * root + gap for root in roots for gap in (-1, 0, root, root + 1, 2 * root) if root]
    x = np.concatenate([np.array(edges, np.uint64), any_magnitude(rng, [5000], "uint64")])
    model = single_op("SignalFilterBankSquareRoot", [fed(x), fed(np.int32(0))], Tensor(x.shape, "uint32"), custom=b"")
    check(model, [[x, np.int32(shift)] for shift in (0, 1, 15, 31)])


@pytest.mark.covers("SIGNAL_SPECTRAL_SUBTRACTION")
def test_spectral_subtraction(rng):
    for _ in range(10):
        channels, bits = int(rng.integers(1, 8)), int(rng.integers(1, 20))
        shares = ["smoothing", "one_minus_smoothing", "min_signal_remaining"]
        shares += ["alternate_smoothing", "alternate_one_minus_smoothing"]
        options = {name: int(rng.integers(0, 2**bits + 1)) for name in shares}
        options |= {"clamping": bool(rng.integers(2)), "num_channels": channels, "spectral_subtraction_bits": bits}
        options["smoothing_bits"] = int(rng.integers(0, 14))
        steps = [[any_magnitude(rng, [channels], "uint32")] for _ in range(10)]
        outputs = [Tensor([channels], "uint32") for _ in range(2)]
        check(single_op("SignalFilterBankSpectralSubtraction", [fed(*steps[0])], outputs, custom=options), steps)


@pytest.mark.covers("SIGNAL_PCAN")
def test_pcan(rng):
    for shift in (0, 6, 13, 20, 40):
        inputs = [*(fed(any_magnitude(rng, [500], "uint32")) for _ in range(2)), random_data(rng, [125], "int16")]
        check(single_op("SignalPCAN", inputs, Tensor([500], "uint32"), custom={"snr_shift": shift}))


@pytest.mark.covers("SIGNAL_LOG")
def test_log(rng):
    x = np.concatenate([any_magnitude(rng, [3000], "uint32"), np.arange(1 << 16, 1 << 17, 37, np.uint32)])
    for bits, scale in [(0, 1), (3, 64), (0, 1600), (7, 2900), (0, 100000)]:
        options = {"input_correction_bits": bits, "output_scale": scale}
        check(single_op("SignalFilterBankLog", [fed(x)], Tensor(x.shape, "int16"), custom=options))


def circular_buffer(slots, width=2, depth=3, flag=False, options=b""):
    quantized = {"scale": 0.5, "zero_point": -7}
    outputs = [Tensor([1, slots, width, depth], "int8", variable=True, **quantized), *[Tensor(**FLAG)] * flag]
    x = fed(np.zeros([1, 1, width, depth], np.int8), **quantized)
    return single_op("CIRCULAR_BUFFER", [x], outputs, custom=options)


def try_run(session, inputs):
    try:
        return session.run(*inputs)
    except satu.Error as error:
        assert error.status == satu.Status.NOT_READY
        return None


@pytest.mark.covers("CIRCULAR_BUFFER")
@pytest.mark.parametrize(("slots", "cycles"), [(1, 1), (4, 1), (4, 3), (3, 5), (4, None), (5, None), (13, None)])
def test_circular_buffer(rng, slots, cycles):
    model = circular_buffer(slots, options={"cycles_max": cycles} if cycles else b"")
    steps = runs(rng, [1, 1, 2, 3], "int8", 11)
    expected = run_tflm(model, steps)
    assert sum(outputs is not None for outputs in expected) == 11 // (cycles or (2 if slots == 4 else 1))
    executors = [({}, {"executor": "parallel", "threads": 2})]
    for load, options in [*((load, {}) for load in [*oracle.configurations(), oracle.MICRO]), *executors]:
        session = satu.load(oracle.rewritten(model), **load).session(**options)
        for _ in range(2):
            for inputs, wanted in zip(steps, expected, strict=True):
                got = try_run(session, inputs)
                assert (got is None) == (wanted is None)
                assert got is None or np.array_equal(got[0], wanted[0])
            session.reset()


def test_a_circular_buffer_with_a_flag_never_ends_the_run(rng):
    steps = runs(rng, [1, 1, 2, 3], "int8", 5)
    history = np.concatenate([np.full([1, 2, 2, 3], -7, np.int8), *(x for (x,) in steps)], axis=1)
    expected = [[history[:, i : i + 3], np.bool_(i % 2 == 1)] for i in range(5)]
    oracle.check_steps(circular_buffer(3, flag=True, options={"cycles_max": 2}), steps, expected)


def test_any_restored_state_is_safe(rng):
    for _ in range(20):
        model, steps, _ = framer(rng)
        session = satu.load(model.build()).session()
        session.run(*steps[0])
        kept = len(session.save()) - session.state[0].shape[0]
        session.restore(session.save()[:kept] + rng.bytes(session.state[0].shape[0]))
        assert session.run(*steps[1])[0].shape == tuple(model.outputs[0].shape)


def test_streams_never_share_or_lose_their_state():
    def delay(*shape, **fields):
        x = fed(np.zeros(shape, np.int16), **fields)
        model = single_op("SignalDelay", [x], Tensor(shape, "int16"), custom={"delay_length": 2})
        return satu.load(model.build()).session()

    for session in (delay(1, 2), delay(1, 2, shape_signature=[-1, 2]), delay(2, 2)):
        with pytest.raises(satu.Error, match=r"each sample needs a session|another number of rows"):
            session.run(np.ones((3, 2), np.int16))
    session = delay(1, 2)
    session.run(np.int16([[1, 2]]))
    saved = session.save()
    for _ in range(2):
        assert session.run(np.int16([[3, 4, 5]]))[0].tolist() == [[1, 2, 3]]
        session.restore(saved)


@pytest.mark.parametrize(("name", "dtype", "length"), [("SignalRfft", "int16", 60), ("SignalIrfft", "float32", 16)])
def test_transforms_are_exported(rng, name, dtype, length, tmp_path):
    model, steps = transform(rng, name, dtype, length)
    exported.export(model.build(), tmp_path)
    for got, wanted in zip(exported.run(tmp_path, model.build(), steps, "-O0"), run_tflm(model, steps), strict=True):
        oracle.assert_same(got[0], wanted[0], tolerance=0)


def test_refusals(rng):
    def one(name, shape, out_shape, dtype="int16", flag=False, **options):
        outputs = [Tensor(out_shape, dtype), *[Tensor(**FLAG)] * flag]
        return single_op(name, [fed(np.zeros(shape, "int16"))], outputs, custom=options)

    oracle.refused(one("SignalRfft", [14], [16], fft_length=14), "only factors may be 2, 3 and 5")
    oracle.refused(one("SignalRfft", [9], [10], fft_length=8), "does not fit an fft_length of 8")
    oracle.refused(one("SignalIrfft", [8], [8], fft_length=8), "does not fit an fft_length of 8")
    oracle.refused(one("SignalEnergy", [8], [4], "uint32", end_index=5), "end_index is 5, but must be 0 to 4")
    oracle.refused(one("SignalFramer", [5], [2, 4], flag=True, frame_size=4, frame_step=2), "whole steps of 2")
    oracle.refused(one("SignalFramer", [4], [1, 4], flag=True, frame_size=4), "frame_step is 0")
    oracle.refused(one("SignalStacker", [2], [2], flag=True, num_channels=2, stacker_step=2), "stacker_step is 2")
    oracle.refused(one("SignalOverlapAdd", [2, 3], [8], frame_step=4), "frame_step is 4, but must be 1 to 3")
    oracle.refused(one("SignalDelay", [1024, 1], [1024, 1], delay_length=1 << 20), "limit of 256 MiB")
    oracle.refused(circular_buffer(4, 2, 96), "need the option cycles_max")
    for table in ({"first_bins": [0, 20]}, {"first_weights": [-1, 0]}, {"first_weights": [0, 30]}):
        oracle.refused(
            filter_bank(rng, 1, widths=[1, 1], **{"first_bins": [0, 0], "first_weights": [0, 0]} | table), "band"
        )
    inputs = [fed(np.zeros(2, np.uint64)), constant(np.int32(32))]
    oracle.refused(single_op("SignalFilterBankSquareRoot", inputs, Tensor([2], "uint32"), custom=b""), "shift is 32")
