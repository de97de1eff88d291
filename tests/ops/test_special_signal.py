"""Fourier and Hadamard transforms, AudioSpectrogram and Mfcc."""

import numpy as np
import pytest

from builder import Tensor, fed, ints, single_op
from flex import flex_op
from oracle import check, pick, random_data, random_shape, refused, run_litert

# Each radix, odd and even, and primes that need a convolution.
LENGTHS = [1, 2, 3, 4, 6, 7, 16, 30, 31, 37, 40, 64, 74, 77, 101, 400]


def rfft2d(x, lengths):
    return single_op("RFFT2D", [fed(x), lengths], Tensor([], "complex64"))


@pytest.mark.covers("RFFT2D")
def test_rfft2d(rng):
    for _ in range(40):
        x = random_data(rng, random_shape(rng, 0, 2, most=3) + random_shape(rng, 2, 2, most=20))
        lengths = ints(pick(rng, 1, 2, 8, 5, 37), pick(rng, *LENGTHS))
        want = np.fft.rfft2(x.astype(np.float64), lengths).astype(np.complex64)
        check(rfft2d(x, pick(rng, lengths, fed(lengths))), expected=want, tolerance=1e-6)


@pytest.mark.covers("FFT", "REAL_FFT")
@pytest.mark.parametrize("kind", ["FFT", "IFFT", "RFFT", "IRFFT"])
def test_fourier_family(rng, kind):
    for _ in range(20):
        rank, (real, complex_) = pick(rng, 1, 1, 2, 3), pick(rng, ("float32", "complex64"), ("float64", "complex128"))
        lengths = [*(pick(rng, 1, 2, 3, 6, 37) for _ in range(rank - 1)), pick(rng, *LENGTHS)]
        sizes = [max(size + pick(rng, 0, 0, -2, 3), 1) for size in lengths] if "R" in kind else lengths
        x = random_data(rng, random_shape(rng, 0, 1, most=3) + sizes, real if kind == "RFFT" else complex_)
        want = getattr(np.fft, kind.lower() + "n")(x.astype(np.result_type(x, float)), lengths, range(-rank, 0))
        want = want.astype(real if kind == "IRFFT" else complex_)
        inputs = [fed(x), *([ints(*lengths)] if "R" in kind else [])]
        name = kind + ("" if rank == 1 else f"{rank}D")
        check(flex_op(name, inputs, want), expected=want, tolerance=1e-6 if real == "float32" else 1e-12)


@pytest.mark.covers("HADAMARD_ROTATION")
def test_hadamard_rotation(rng):
    matrix = np.ones((1, 1))
    for size in 2 ** np.arange(8):
        x = random_data(rng, [*random_shape(rng, 0, 2), size * pick(rng, 1, 3)])
        want = (x.reshape(-1, size) @ matrix).reshape(x.shape).astype(np.float32)
        check(
            single_op("aeq.hadamard_rotation", [fed(x)], Tensor(), custom={"hadamard_size": int(size)}), expected=want
        )
        matrix = np.kron([[1, 1], [1, -1]], matrix) / np.sqrt(2)
    refused(single_op("aeq.hadamard_rotation", [fed(x)], Tensor(), custom={"hadamard_size": 3}), "power of two")


def test_rfft2d_of_audio_frames_matches_litert(rng):
    check(rfft2d(random_data(rng, [3, 1, 400]), ints(1, 512)))


@pytest.mark.parametrize(("length", "message"), [(0, "0 is not positive"), (2**30, "limit of 4194304")])
def test_bad_fft_length_is_refused(rng, length, message):
    refused(rfft2d(random_data(rng, [2, 4]), fed(ints(2, length))), message)


def spectrogram(samples, window, stride, squared=False):
    options = {"window_size": window, "stride": stride, "magnitude_squared": squared}
    return single_op("AudioSpectrogram", [fed(samples)], Tensor(), custom=options)


@pytest.mark.covers("AUDIO_SPECTROGRAM")
def test_audio_spectrogram(rng):
    for _ in range(25):
        samples = random_data(rng, [rng.integers(1, 300), rng.integers(1, 3)])
        options = int(rng.integers(2, 70)), int(rng.integers(1, 80)), pick(rng, False, True)
        # LiteRT carries the tail of one channel into the next.
        channels = [run_litert(spectrogram(channel[:, None].copy(), *options))[0] for channel in samples.T]
        check(spectrogram(samples, *options), expected=np.concatenate(channels))


def mfcc(power, rate, low=20, high=4000, filters=40, coefficients=13):
    options = {
        "lower_frequency_limit": low,
        "upper_frequency_limit": high,
        "filterbank_channel_count": filters,
        "dct_coefficient_count": coefficients,
    }
    return single_op("Mfcc", [fed(power), rate], Tensor(), custom=options)


@pytest.mark.covers("MFCC")
def test_mfcc(rng):
    for _ in range(25):
        power = random_data(rng, [*rng.integers(1, 4, 2), pick(rng, 33, 100, 257, 513)]) ** 4
        rate, filters = pick(rng, ints(8000), ints(16000), ints(22050)), int(rng.integers(1, 41))
        limits = pick(rng, 0, 20, 300), pick(rng, 3000, 4000)
        check(mfcc(power, pick(rng, rate, fed(rate)), *limits, filters, int(rng.integers(1, filters + 1))))


def test_invalid_audio_options_are_refused():
    samples, power = np.ones([8, 1], np.float32), np.ones([1, 1, 257], np.float32)
    refused(spectrogram(samples, 1, 1), "window_size is 1")
    refused(spectrogram(samples, 4, 0), "stride is 0")
    refused(mfcc(power, fed(ints(0))), "sample rate 0")
    refused(mfcc(power, ints(6000)), "6000 is too low for frequencies up to 4000")
    refused(mfcc(power, ints(16000), low=5000), "5000 to 4000 Hz")
    refused(mfcc(power, ints(16000), coefficients=41), "is 41, but must be 1 to 40")
    refused(mfcc(power[..., :1], ints(16000)), "needs 2 bins")
