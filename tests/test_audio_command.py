"""`satu run`, `convert` and `train` on sounds."""

import io
import json
import os
import subprocess

import numpy as np
import pytest
import soundfile

import satu
from builder import Model, Tensor, fed, ints, single_op
from command import BUILD, identity_model, refusal, satu_command, satu_json, saved_outputs
from sounds import SHARED, TONES, needs_shared, read_pcm, spoken, tone, tone_classifier, wake_word_manifest

YAMNET = SHARED / "audio" / "yamnet.tflite"


@pytest.fixture
def model(tmp_path):
    (tmp_path / "tones.tflite").write_bytes(tone_classifier())
    return tmp_path / "tones.tflite"


def recording(rate=16000):
    return np.concatenate([tone("none", 2, rate), tone("high", 0.4, rate), tone("none", 0.5, rate)])


def saved(path, samples, rate=16000, subtype=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, subtype)
    return path


def piped(data, *arguments):
    return json.loads(satu_command("run", *arguments, "--json", input=data).stdout)


def check_late_tone(result):
    assert result["outputs"][0]["top"][0]["label"] == "high"
    assert result["seconds"] == pytest.approx(2.9, abs=0.1)
    (event,) = [event for event in result["events"] if event["label"] != "silence"]
    assert (event["label"], event["start"], event["end"]) == (
        "high",
        pytest.approx(2, abs=0.1),
        pytest.approx(2.4, abs=0.1),
    )


FORMS = [("wav", subtype) for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW")]
FORMS += [("flac", "PCM_16"), ("flac", "PCM_24"), ("ogg", "VORBIS"), ("mp3", None), ("aiff", None), ("wavex", None)]


@pytest.mark.parametrize("rate", [44100, *(pytest.param(rate, marks=pytest.mark.full) for rate in (16000, 48000))])
def test_every_form_of_a_recording_gives_the_same_class(model, rate, tmp_path):
    for form, subtype in FORMS + [("ogg", "OPUS")] * (rate != 44100):
        for samples in (recording(rate), np.stack([0 * recording(rate), 1.5 * recording(rate)], axis=1)):
            path = tmp_path / ("sound.mp3" if form == "mp3" else "sound")
            soundfile.write(path, samples, rate, subtype, format=form)
            check_late_tone(satu_json("run", model, path))


def test_the_text(model, tmp_path):
    lines = satu_command("run", model, f"waveform={saved(tmp_path / 'a.wav', recording())}").stdout.splitlines()
    assert lines[0] == "events" and lines[2].split() == ["1.95", "to", "2.45", "s", "1.000", "high", "(class", "3)"]
    assert lines[4].startswith('output 0 "scores"') and "high" in lines[5]
    assert lines[-1].startswith("heard 2.90 s as 57 results")


def test_pipes(model):
    for form in ("wav", "flac", "ogg"):
        stream = io.BytesIO()
        soundfile.write(stream, recording(44100), 44100, format=form)
        check_late_tone(piped(stream.getvalue(), model, "-"))
        if form == "wav":  # A recorder cannot know the sizes in advance.
            data = stream.getvalue()
            check_late_tone(piped(data[:4] + b"\xff" * 4 + data[8:40] + b"\xff" * 4 + data[44:], model, "/dev/stdin"))
    pcm = (recording(48000) * 32767).astype("<i2")
    check_late_tone(piped(pcm.tobytes(), model, "-", "--rate", 48000))
    stereo = recording(8000).astype("<f4").repeat(2).tobytes()
    check_late_tone(piped(stereo, model, "-", "--rate", 8000, "--channels", 2, "--sample-type", "float32"))
    assert "as in --rate 16000" in satu_command("run", model, "-", input=pcm.tobytes(), status=1).stderr
    stream = io.BytesIO()
    np.save(stream, tone("low", 0.1).astype(np.float32))
    assert piped(stream.getvalue(), model, "/dev/stdin")["outputs"][0]["top"][0]["label"] == "low"


def test_a_live_pipe_is_answered_before_it_ends(model):
    command = [BUILD / "satu", "run", model, "-", "--rate", "16000"]
    with subprocess.Popen(["timeout", "60", *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write((recording() * 32767).astype("<i2").tobytes())
        process.stdin.flush()
        assert b"high" in [process.stdout.readline() for _ in range(3)][-1]
        process.communicate()


def test_long_arrays(model, tmp_path):
    path = tmp_path / "x.npy"
    for array in (np.float32(recording()), recording()[None], np.int16(recording() * 32767)[:, None].repeat(2, 1)):
        np.save(path, array)
        check_late_tone(satu_json("run", model, path))
    np.save(path, recording(44100))
    check_late_tone(satu_json("run", model, path, "--rate", 44100))
    np.save(path, np.float32(tone("low", 0.1)))
    assert "events" not in satu_json("run", model, path)
    model.write_bytes(tone_classifier(rate=None))
    np.save(path, np.float32(recording()))
    assert "keep only the first [1600]" in refusal("run", model, path)


def test_results_are_saved(model, tmp_path):
    result = satu_json("run", model, saved(tmp_path / "a.wav", recording()), "--hop", 0.1, "-o", tmp_path / "out")
    (scores,) = saved_outputs(tmp_path / "out")
    assert result["steps"] == 29 and scores.argmax(-1).tolist() == [[0]] * 20 + [[3]] * 4 + [[0]] * 5


def test_a_rate_that_nobody_states_is_asked_for(model, tmp_path):
    model.write_bytes(tone_classifier(rate=None))
    path = saved(tmp_path / "a.wav", recording(48000), 48000)
    assert "--model-rate 16000" in refusal("run", model, path)
    assert "--model-rate" in satu_command("run", model, "/dev/stdin", input=path.read_bytes(), status=1).stderr
    check_late_tone(satu_json("run", model, path, "--model-rate", 16000))


def test_a_sound_is_never_raw_bytes(model, tmp_path):
    path = saved(tmp_path / "a.wav", tone("low", 0.01)).rename(tmp_path / "a.bin")
    model.write_bytes(identity_model([path.stat().st_size // 4]))
    for command in ("run", "bench", "profile"):
        assert "is a sound" in refusal(command, model, path)


def test_a_model_that_takes_any_length(model, tmp_path):
    any_length = Model()
    x = any_length.input([1, 1], shape_signature=[-1, -1])
    model.write_bytes(any_length.output(any_length.op("REDUCE_MAX", [x, ints(1)], Tensor([1]))).build())
    arguments = ["run", model, saved(tmp_path / "a.wav", recording()), "--model-rate", 16000, "--threshold", 0.4]
    assert "assumed --window 1" in satu_command(*arguments).stderr
    (event,) = satu_json(*arguments, "--window", 0.2)["events"]
    assert (event["index"], event["start"], event["end"]) == (0, 1.9, 2.5)


def test_refusals(model, tmp_path):
    good = saved(tmp_path / "good.wav", recording())
    flac = saved(tmp_path / "cut.flac", np.random.default_rng(0).uniform(-1, 1, 30000))
    flac.write_bytes(flac.read_bytes()[:30000])
    (tmp_path / "text.wav").write_text("no sound at all")
    (tmp_path / "labels.txt").write_text("a\nb\n")
    for path, match in {
        flac: "cut or corrupt",
        tmp_path / "text.wav": "no whole WAV, FLAC, Ogg or MP3 file",
        tmp_path / "missing.wav": "No such file",
        saved(tmp_path / "empty.wav", np.zeros(0)): "it has no samples",
        saved(tmp_path / "nan.wav", np.array([0, np.nan]), subtype="FLOAT"): "frame 1 is not a finite",
        saved(tmp_path / "slow.wav", np.zeros(9), 10): "at 10 Hz",
    }.items():
        message = refusal("run", model, path, "--json")
        assert match in message and path.name in message
    assert "no output has as many classes" in refusal("run", model, good, "--labels", tmp_path / "labels.txt")
    for flags in (["--rate", 8000], ["--channels", 2], ["--steps"], ["--hop", 1], ["--hop", -1], ["--window", 1]):
        refusal("run", model, good, *flags, status=2)


def peak_memory(model, seconds):
    """In KiB, for stereo at 48 kHz with several events in each second."""
    second = (np.concatenate([tone(name, 0.25, 48000) for name in [*TONES, "none"]]) * 32767).astype("<i2").repeat(2)
    command = [BUILD / "satu", "run", model, "-", "--rate", "48000", "--channels", "2", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for _ in range(seconds):
            process.stdin.write(second.tobytes())
        process.stdin.flush()
        with open(f"/proc/{process.pid}/status") as status:
            peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        assert len(json.loads(process.communicate()[0])["events"]) == 4 * seconds
    return peak


@pytest.mark.full
@pytest.mark.skipif(not os.path.exists("/proc/self/status"), reason="it reads Linux's count of memory")
def test_an_hour_takes_no_more_memory_than_a_minute(model):
    assert peak_memory(model, 3600) < peak_memory(model, 60) + 512


def test_steps_without_outputs_are_left_out(model, tmp_path):
    buffer = single_op("CIRCULAR_BUFFER", [fed(np.zeros([1] * 4, np.int8))], Tensor([1, 2, 1, 1], "int8"), custom=b"")
    model.write_bytes(buffer.build())
    np.save(tmp_path / "x.npy", np.arange(5, dtype=np.int8).reshape(5, 1, 1, 1, 1))
    satu_command("run", model, tmp_path / "x.npy", "--steps", "-o", tmp_path / "out")
    assert saved_outputs(tmp_path / "out")[0].reshape(-1, 2).tolist() == [[0, 1], [2, 3]]
    np.save(tmp_path / "x.npy", np.zeros([1] * 4, np.int8))
    assert "needs more runs" in refusal("run", model, tmp_path / "x.npy")


def test_a_manifest_is_a_detector(tmp_path):
    manifest, silence = wake_word_manifest("okay_nabu"), np.zeros(32000, np.int16)
    path = saved(tmp_path / "a.flac", np.concatenate([silence, spoken("okay nabu"), silence, spoken("good night")]))
    satu_command("convert", manifest, "-o", tmp_path / "nabu.circle")
    for model in (manifest, tmp_path / "nabu.circle"):
        result = satu_json("run", model, path)
        (event,) = result["events"]
        assert event["label"] == "Okay Nabu" and 2 < event["start"] < event["end"] < 4
        assert result["outputs"][0]["top"][0]["score"] == pytest.approx(event["score"]) and event["score"] > 0.85
    assert satu_json("inspect", manifest)["metadata"]["inputs"][0]["sample_rate"] == 16000
    assert satu_json("bench", manifest, "--runs", 2)["runs"] == 2
    assert "--front-end" in refusal("run", manifest.with_suffix(".tflite"), path)


@needs_shared
def test_micro_speech(tmp_path):
    source, model = SHARED / "models" / "tflm-micro-speech-int8" / "model.tflite", tmp_path / "speech.tflite"
    assert "--frame-step" in refusal("convert", source, "-o", model, "--front-end", "micro", status=2)
    satu_command("convert", source, "-o", model, "--front-end", "micro", "--frame-step", 0.02)
    for name, index in {"silence": 0, "yes": 2, "no": 3}.items():
        result = satu_json("run", model, SHARED / "audio" / f"{name}_1000ms.wav")
        assert (result["outputs"][0]["top"][0]["index"], result["steps"]) == (index, 1)


@needs_shared
def test_yamnet_hears_a_late_word(tmp_path):
    pcm = np.concatenate([np.zeros(80000, np.int16), read_pcm(SHARED / "audio" / "yes_1000ms.wav")])
    np.save(tmp_path / "a.npy", np.float32(pcm / 32768))
    for path in (saved(tmp_path / "a.wav", pcm), tmp_path / "a.npy"):
        result = satu_json("run", YAMNET, path)
        assert result["outputs"][0]["top"][0]["label"] == "Speech"
        assert [event["start"] > 4 for event in result["events"] if event["label"] == "Speech"] == [True]


# ---- Folders of sounds ----


def folders(root, rng, seconds):
    for name, folder in {"low": "hum", "high": "whine"}.items():
        for i, (rate, ending) in enumerate([(16000, "wav"), (44100, "flac"), (48000, "ogg"), (22050, "WAV")]):
            samples = tone(name, seconds * (0.6, 1, 2, 3)[i], rate, rng.uniform(0.3, 0.6))
            saved(root / folder / f"{i}.{ending}", samples[:, None].repeat(1 + i % 2, 1), rate)
    (root / "hum" / "notes.txt").write_text("no sound")
    return root


def check_taught(model, seconds, rng, tmp_path, *flags):
    taught, data = tmp_path / "taught.tflite", folders(tmp_path / "data", rng, seconds)
    result = satu_json("train", model, "--data", data, "--new-head", "-o", taught, *flags)
    assert result["samples"] == 2 * (1 + 1 + 2 + 3)
    for name, label in {"low": "hum", "high": "whine"}.items():
        heard = satu_json("run", taught, saved(tmp_path / "a.wav", tone(name, 2 * seconds, 32000), 32000))
        assert heard["outputs"][0]["top"][0]["label"] == label
    small = tmp_path / "small.tflite"
    report = satu_json("quantize", taught, "--data", data, "-o", small, "--max-loss", 0.1)
    assert (report["calibration_samples"], report["accuracy"]) == (12, 1)
    assert satu_json("run", small, tmp_path / "a.wav")["outputs"][0]["top"][0]["label"] == "whine"
    return satu.load(taught)


def test_a_new_head_from_folders_of_sounds(model, rng, tmp_path):
    assert check_taught(model, 0.1, rng, tmp_path).session().inputs[0].shape == (1, 1600)


@needs_shared
@pytest.mark.full
def test_yamnet_learns_new_classes(rng, tmp_path):
    check_taught(YAMNET, 0.975, rng, tmp_path)


def test_refusals_of_folders(model, rng, tmp_path):
    data = folders(tmp_path / "data", rng, 0.1)
    arguments = ["train", model, "--data", data, "--new-head", "-o", tmp_path / "out.tflite"]
    model.write_bytes(tone_classifier(rate=None))
    assert "--model-rate 16000" in refusal(*arguments)
    assert "left out 1 files that are no sounds" in satu_command(*arguments, "--model-rate", 16000).stderr
    for name in ("hum/x.wav", "whine/y.m4a"):
        (data / name).write_text("broken")
    message = refusal(*arguments, "--model-rate", 16000)
    assert "x.wav" in message and "y.m4a" in message and "2 of its sounds cannot be read" in message


def test_an_mp3_without_a_tag_is_known_without_its_name(tmp_path):
    (tmp_path / "model").write_bytes(tone_classifier())
    soundfile.write(tmp_path / "tone.mp3", tone(next(iter(TONES)), 1, 44100), 44100)
    sound = (tmp_path / "tone.mp3").read_bytes()
    assert sound[0] == 0xFF
    (tmp_path / "download").write_bytes(sound)
    for source in ("-", tmp_path / "download"):
        done = satu_command("run", tmp_path / "model", source, "--json", input=sound)
        assert json.loads(done.stdout)["outputs"][0]["top"][0]["label"] == next(iter(TONES))
