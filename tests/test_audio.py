"""Streams, listeners, front ends and wake words, through Python."""

import json

import numpy as np
import pytest
from pymicro_features import MicroFrontend
from pymicro_wakeword import MicroWakeWord, MicroWakeWordFeatures
from scipy import signal

import described
import oracle
import satu
from builder import Model, Tensor, ints
from command import running_total_model, sum_and_difference_model
from sounds import (
    SHARED,
    babble,
    needs_shared,
    read_pcm,
    run_tflm,
    sound_port,
    spoken,
    tone,
    tone_classifier,
    wake_word_manifest,
)


def echo(shape, dtype="float32", rate=None, channels=1, **fields):
    """Its scores are its input."""
    model = Model()
    x, count = model.input(shape, dtype, **fields), int(np.prod(shape))
    model.output(model.op("RESHAPE", [x, ints(count)], Tensor([count], dtype, **fields)))
    return described.described(model, [sound_port(rate, channels)]) if rate else model.build()


def listen(model, samples, rate=16000, pieces=1, load=None, **options):
    """All scores, times and events, and the overall scores."""
    listener = satu.Listener(satu.load(model, **load or {}).session(), rate, (*samples.shape, 1)[1], **options)
    heard = [*map(listener.write, np.array_split(samples, pieces)), listener.end()]
    scores = np.concatenate([part.scores for part in heard if len(part.scores)])
    times, events = np.concatenate([part.times for part in heard]), [e for part in heard for e in part.events]
    return scores, times, events, listener.overall()


# ---- Streams ----


def test_windows_cover_every_sample(rng):
    for _ in range(40):
        length, total = int(rng.integers(2, 9)), int(rng.integers(1, 40))
        hop, x = int(rng.integers(1, length + 1)), oracle.random_data(rng, [total])
        starts = list(range(0, total - length + 1, hop))
        if not starts or starts[-1] + length < total:
            starts.append(total - length if starts and hop < length else len(starts) * hop)
        scores, times, *_ = listen(echo([1, length], rate=1000), x, 1000, int(rng.integers(1, 9)), hop=hop / 1000)
        np.testing.assert_array_equal(scores, [np.pad(x, (0, length))[start : start + length] for start in starts])
        np.testing.assert_allclose(times * 1000, [(start, min(start + length, total)) for start in starts])


def test_channels_are_mixed_and_laid_out(rng):
    x, options = oracle.random_data(rng, [4, 2]), {"rate": 1000, "hop": 0.004}
    oracle.assert_same(listen(echo([4], rate=1000), x, **options)[0][0], x.mean(1))
    oracle.assert_same(listen(echo([1, 4, 2], rate=1000, channels=2), x, **options)[0][0], x.ravel())
    oracle.assert_same(listen(echo([1, 2, 4], rate=1000, channels=2), x, **options)[0][0], x.T.ravel())
    oracle.assert_same(listen(echo([4, 2], rate=1000, channels=2), x[:, 0], **options)[0][0], x[:, 0].repeat(2))


def test_integer_inputs():
    x, options = np.array([-2, -1, 0.25, 1]), {"rate": 1000, "model_rate": 1000}
    assert listen(echo([4], "int16"), x, **options)[0].tolist() == [[-32768, -32768, 8192, 32767]]
    assert listen(echo([4], "int8", scale=1 / 128), x, **options)[0].tolist() == [[-1, -1, 0.25, 127 / 128]]


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 44100, 48000, 96000])
def test_resampling_keeps_tones_and_stops_aliases(rate):
    def resampled(hertz, pieces=1):
        x = np.sin(2 * np.pi * hertz * np.arange(rate // 5) / rate)
        return listen(echo([3200], rate=16000), x, rate, pieces)[0]

    nyquist = min(rate, 16000) / 2
    for hertz in (100, 0.8 * nyquist):
        (scores,) = resampled(hertz)
        np.testing.assert_allclose(
            scores[200:-200], np.sin(2 * np.pi * hertz * np.arange(200, 3000) / 16000), atol=1e-4
        )
    np.testing.assert_array_equal(resampled(100, 37), resampled(100))
    for hertz in (8000, 8300, 0.49 * rate) if rate > 16000 else ():
        assert np.abs(resampled(hertz)[0, 200:-200]).max() < 10 ** (-90 / 20)


# ---- Listeners ----


def test_events_and_overall_scores():
    x = np.concatenate([tone("none", 3), tone("high", 0.5), tone("none", 1), tone("low", 0.2)])
    _, times, events, overall = listen(tone_classifier(), x, pieces=7, threshold=0.95)
    assert np.allclose(np.diff(times[:, 0]), 0.05)
    found = [(e.label, round(e.start, 2), round(e.end, 2)) for e in events]
    assert found == [("silence", 0, 3), ("high", 3, 3.5), ("silence", 3.5, 4.5), ("low", 4.5, 4.7)]
    assert np.argsort(-overall)[:2].tolist() == [3, 1]
    assert listen(tone_classifier(), tone("none", 1))[3].argmax() == 0


def test_a_model_with_state_gets_each_sample_once():
    scores, *_ = listen(running_total_model(), np.arange(8.0), 1000, model_rate=1000)
    assert scores[-1].tolist() == [0 + 2 + 4 + 6, 1 + 3 + 5 + 7]


def test_a_long_array_is_not_cut_to_the_first_window():
    session = satu.load(tone_classifier()).session()
    with pytest.raises(satu.Error, match=r"keep only the first \[1600\] of an input of \[4800\]"):
        session.run(np.zeros(4800, np.float32))
    batch = np.float32([tone("low", 0.1), tone("high", 0.1)])
    assert satu.load(tone_classifier([1, 1600])).session().run(batch)[0].argmax(1).tolist() == [1, 3]


def test_refusals_of_listeners():
    def refused(match, model, samples=None, rate=16000, **options):
        with pytest.raises(satu.Error, match=match):
            listen(model, np.zeros(9) if samples is None else samples, rate, **options)

    refused("states no sample rate", echo([8]))
    refused("sample rate is 999 Hz", tone_classifier(), rate=999)
    refused("rate must be a positive", tone_classifier(), rate=2**32 + 16000)
    refused("needs a front end", echo([49, 40], rate=16000))
    refused("not plain int32", echo([8], "int32", rate=16000))
    refused("the model has 2", sum_and_difference_model(), model_rate=16000)
    refused("to a window of 0.1 s", tone_classifier(), hop=0.2)
    refused("there is no output 1", tone_classifier(), output=1)
    refused("frame 2 of the sound is not a finite", tone_classifier(), np.array([0, 0, np.nan]))
    refused("floats or int16, not int64", tone_classifier(), np.zeros(3, np.int64))


# ---- Front ends ----


def micro_features(pcm):
    front, rows = MicroFrontend(), []
    for start in range(0, len(pcm) - 159, 160):
        rows.append(front.process_samples(pcm[start : start + 160].tobytes()).features)
    return np.float32([row for row in rows if row])


@pytest.mark.parametrize("backend", ["cpu", "reference", "micro"])
def test_the_microfrontend_matches_pymicro_features(rng, backend):
    clipped = np.clip(tone("low", 0.3, level=5e4), -32768, 32767).astype(np.int16)
    pcm = np.concatenate([babble(rng, 4), clipped, oracle.random_data(rng, [3200], "int16")])
    model = satu.add_front_end(echo([1, 40]), "micro", 0.01)
    np.testing.assert_array_equal(listen(model, pcm, load={"backends": backend})[0], micro_features(pcm))


def test_tflite_micro_reads_the_options_that_satu_writes(rng):
    model = satu.add_front_end(echo([1, 40], "int8", scale=0.1, zero_point=-128), "micro", 0.03, stride=1)
    steps = [[step] for step in babble(rng, 0.6).reshape(-1, 1, 480)]
    oracle.check_steps(model, steps, run_tflm(model, steps))


def log_mel(pcm, length=400, step=160, bands=64, lowest=125, highest=7500, offset=0.001, power=1, rate=16000):
    frames = np.lib.stride_tricks.sliding_window_view(pcm / 32768, length)[::step]
    size = 1 << (length - 1).bit_length()
    magnitudes = np.abs(np.fft.rfft(frames * signal.get_window("hann", length), size)) ** power
    mels, edges = (
        np.log1p(np.fft.rfftfreq(size, 1 / rate) / 700),
        np.linspace(*np.log1p([lowest / 700, highest / 700]), bands + 2),
    )
    filters = np.array([np.interp(mels, edges[band : band + 3], [0, 1, 0]) for band in range(bands)])
    return np.log(magnitudes @ filters.T + offset).astype(np.float32)


def test_log_mel(rng):
    pcm = babble(rng, 0.5)
    frames = log_mel(pcm)
    scores, times, *_ = listen(satu.add_front_end(echo([1, 16, 64, 1]), "log-mel", 0.01), pcm)
    oracle.assert_same(scores, np.float32([frames[start : start + 16].ravel() for start in range(0, 33, 2)]))
    np.testing.assert_allclose(times[:2], [[0.005, 0.18], [0.025, 0.2]])

    options = {"rate": 8000, "bands": 20, "lowest": 0, "highest": 4000, "offset": 1e-6}
    model = satu.add_front_end(echo([1, 20, 5]), "log-mel", 0.016, length=0.032, power=True, stride=5, **options)
    frames = log_mel(pcm, 256, 128, power=2, **options)
    oracle.assert_same(
        listen(model, pcm, 8000)[0][:12], frames[:60].reshape(12, 5, 20).transpose(0, 2, 1).reshape(12, 100)
    )


def test_a_short_sound_is_filled_up_until_there_is_a_result(rng):
    pcm, model = babble(rng, 0.1), satu.add_front_end(echo([20, 40]), "micro", 0.01)
    scores, times, *_ = listen(model, pcm)
    np.testing.assert_array_equal(scores, [micro_features(np.pad(pcm, (0, 1920))).ravel()])
    assert times.tolist() == [[0, 0.1]]


def test_a_front_end_keeps_labels_and_signatures():
    model = Model()
    x = model.input([1, 2, 40], name="features")
    y = model.op("MEAN", [x, ints(2)], Tensor([1, 2]))
    model.output(y).signature("hear", {"features": x}, {"scores": y})
    data = described.described(model, [{}], [described.port(labels="names.txt")], {"names.txt": "a\nb"}, "Mine")
    loaded = satu.load(satu.add_front_end(data, "micro", 0.02))
    metadata = loaded.metadata("hear")
    assert (metadata.name, metadata.outputs[0].labels, metadata.inputs[0].role) == ("Mine", ("a", "b"), "sound")
    assert metadata.inputs[0].sound == satu.SoundMetadata(rate=16000, channels=1, context=800)
    (samples,) = loaded.session(signature="hear").inputs
    assert (samples.shape, samples.dtype) == ((1, 320), np.int16)


def test_refusals_of_front_ends():
    def refused(match, model, kind="micro", step=0.01, **options):
        with pytest.raises(satu.Error, match=match):
            satu.add_front_end(model, kind, step, **options)

    refused("frames of 40 bands", echo([1, 50]))
    refused("frames of 7 bands", echo([3, 40]), bands=7)
    refused("not plain int8", echo([40], "int8"))
    refused("needs the step", echo([40]), step=0)
    refused("must be 64 to 16384 samples", echo([40]), length=2)
    refused("below half the sample rate", echo([40]), rate=8000)
    refused("would skip frames", echo([80]), stride=3)
    refused("only a log-mel", echo([40]), power=True)
    refused("takes samples already", tone_classifier())
    refused("the model has 2", sum_and_difference_model())


@needs_shared
@pytest.mark.parametrize("name", ["audio_preprocessor_int8", "audio_preprocessor_float"])
def test_the_front_ends_of_micro_speech(name):
    data, pcm = (SHARED / "audio" / f"{name}.tflite").read_bytes(), read_pcm(SHARED / "audio" / "yes_1000ms.wav")
    steps = [[pcm[None, start : start + 480]] for start in range(0, 49 * 320, 320)]
    oracle.check_steps(data, steps, run_tflm(data, steps), tolerance=0)


# ---- Wake words ----


@pytest.mark.parametrize(
    ("name", "voice"), [("alexa", "en"), ("hey_jarvis", "en-us+f3"), ("hey_mycroft", "en"), ("okay_nabu", "en")]
)
def test_wake_words_give_the_scores_of_pymicro_wakeword(rng, name, voice):
    """The package's optimized kernels round otherwise. On its features, the reference kernels give satu's bytes."""
    pcm = np.pad(spoken(name, voice), 32000)
    pcm = pcm[: len(pcm) // 480 * 480 - 160] + rng.integers(-20, 20, len(pcm) // 480 * 480 - 160, np.int16)
    manifest, features = wake_word_manifest(name), list(MicroWakeWordFeatures().process_streaming(pcm.tobytes()))
    theirs = MicroWakeWord.from_config(manifest)
    means = np.array([theirs.process_streaming_prob(frame) for frame in features])
    means = means[theirs.stride - 1 :: theirs.stride][theirs.sliding_window_size - 1 :]
    inputs = np.round(np.reshape(features, (-1, 1, theirs.stride, 40)) / theirs.input_scale + theirs.input_zero_point)
    reference = oracle.litert(manifest.with_suffix(".tflite"))
    exact = [oracle.invoke(reference, [x])[0][0] / 256 for x in np.minimum(inputs, 127).astype(np.int8)]
    for backend in ("cpu", "micro"):
        scores, _, events, overall = listen(manifest, pcm, load={"backends": backend})
        np.testing.assert_array_equal(scores, exact)
        ours = np.lib.stride_tricks.sliding_window_view(scores[:, 0], theirs.sliding_window_size).mean(1)
        np.testing.assert_allclose(ours, means, atol=0.06)
        assert overall[0] == pytest.approx(ours.max()) and means.max() > theirs.probability_cutoff
        assert [(event.label, 2 < event.end < len(pcm) / 16000 - 1) for event in events] == [(theirs.wake_word, True)]


def test_manifests(tmp_path):
    path = tmp_path / "word.JSON"
    (tmp_path / "word.tflite").write_bytes(echo([1, 1, 40]))
    settings = {"probability_cutoff": 0.5, "sliding_window_size": 3, "feature_step_size": 10}
    manifest = {"type": "micro", "wake_word": "Hé", "model": "./word.tflite", "version": 2, "micro": settings}

    def load(**changes):
        path.write_text(json.dumps(manifest | changes), encoding="utf-8-sig", newline="\r\n")
        return satu.load(path)

    assert load().metadata().inputs[0].sound == satu.SoundMetadata(16000, 1, 480, 3, 0.5)
    first = load(version=1, micro={"probability_cutoff": 0.5, "sliding_window_average_size": 10})
    assert first.session().inputs[0].shape == (1, 320) and first.metadata().outputs[0].name == "Hé"
    for match, changes in {
        "version 3": {"version": 3},
        'type "openWakeWord"': {"type": "openWakeWord"},
        "needs the texts": {"model": 7},
        "missing.tflite": {"model": "missing.tflite"},
        "not a .tflite": {"model": "word.JSON"},
        "fetch that": {"model": "https://example.invalid/word.tflite"},
        '"sliding_window_size" under "micro"': {"micro": settings | {"sliding_window_size": 0}},
        '"probability_cutoff" under "micro"': {"micro": None},
    }.items():
        with pytest.raises(satu.Error, match=match):
            load(**changes)
