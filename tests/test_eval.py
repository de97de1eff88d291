"""satu eval, held against NumPy."""

import os
import pty
import subprocess

import numpy as np
import pytest

from builder import Model, Tensor, ints
from command import BUILD, identity_model, refusal, running_total_model, satu_command, satu_json
from described import colour_classifier, described, placement, port


@pytest.fixture
def line(tmp_path):
    """Saves the models and arrays, and returns the command."""

    def arguments(*models, **arrays):
        words = ["eval"]
        for i, model in enumerate(models):
            (tmp_path / f"model{i}").write_bytes(model)
            words.append(tmp_path / f"model{i}")
        for flag, given in arrays.items():
            paths = [tmp_path / f"{flag}{i}.npy" for i in range(len(given) if isinstance(given, tuple) else 1)]
            for path, array in zip(paths, given if isinstance(given, tuple) else [given], strict=True):
                np.save(path, array)
            words += [f"--{flag}", ",".join(map(str, paths))]
        return words

    return arguments


@pytest.fixture
def scores(rng):
    return rng.normal(size=(60, 12)).astype(np.float32)


def samples(items):
    return [item["sample"] for item in items]


@pytest.mark.parametrize("form", ["indices", "column", "floats", "one-hot"])
def test_accuracy_and_the_worst_samples(form, scores, line, rng):
    y = np.where(rng.random(60) < 0.6, scores.argmax(1), rng.integers(0, 12, 60))
    given = {"indices": y, "column": y[:, None].astype(np.uint8), "floats": y * 1.0, "one-hot": np.eye(12)[y]}[form]
    (result,) = satu_json(*line(identity_model([1, 12]), x=scores, y=given), "--worst", 3)["models"]
    own = scores[np.arange(60), y]
    assert result["accuracy"] == pytest.approx(np.mean(scores.argmax(1) == y))
    assert result["top_5_accuracy"] == pytest.approx(np.mean((scores > own[:, None]).sum(1) < 5))
    worst = np.argsort(own - scores.max(1))[:3]
    assert samples(result["worst"]) == worst.tolist()
    assert (result["worst"][0]["predicted"], result["worst"][0]["expected"]) == (scores[worst[0]].argmax(), y[worst[0]])


def test_text_names_classes_and_pictures_are_resized(line):
    model = described(colour_classifier(), [], [port(labels="l.txt")], {"l.txt": "red\ngreen\nblue"})
    x = np.broadcast_to(np.eye(3, dtype=np.uint8)[:, None, None] * 200, (3, 9, 7, 3))
    done = satu_command(*line(model, x=x, y=np.array([0, 1, 0])), "--mean", 0, "--std", 100)
    assert "66.67% (2 of 3)" in done.stdout
    assert "sample 2: blue (class 2) with a score of 2, not red (class 0)" in done.stdout
    assert done.stderr == ""


def test_pixels_are_pictures_without_flags_only_as_the_model_states(line):
    x = np.broadcast_to(np.eye(3, dtype=np.uint8)[:, None, None] * 200, (3, 4, 4, 3))
    stated = [port(mean=[0], std=[100], image=True)]
    for custom, y in [([], [0, 1, 2]), ([placement(bgr=True)], [2, 1, 0])]:
        model = described(colour_classifier(), stated, custom=custom)
        assert satu_json(*line(model, x=x, y=np.array(y)))["models"][0]["correct"] == 3
    assert "--mean 0 --std 255" in refusal(*line(colour_classifier().build(), x=x, y=np.arange(3)))


@pytest.mark.parametrize("stored", ["float32", "int8"])
@pytest.mark.parametrize("twin_first", [False, True])
def test_a_float_model_and_its_quantized_twin_get_the_same_values(stored, twin_first, scores, line):
    steps = np.rint(scores / 0.5)
    x = scores if stored == "float32" else (steps + 3).astype(np.int8)
    reals = scores if stored == "float32" else steps * 0.5
    models = [identity_model([1, 12]), identity_model([1, 12], "int8", scale=0.5, zero_point=3)]
    result = satu_json(*line(*models[:: -1 if twin_first else 1], x=x))
    apart = reals.argmax(1) != steps.argmax(1)
    assert result["agreement"] == pytest.approx(1 - apart.mean())
    assert result["largest_difference"] == pytest.approx(abs(reals - steps * 0.5).max())
    assert len(result["furthest_apart"]) == min(apart.sum(), 5)
    assert apart[samples(result["furthest_apart"])].all()


def test_one_quantized_model_converts_only_when_asked(scores, line):
    arguments = line(identity_model([1, 12], "int16", scale=2e-4), x=scores, y=scores.argmax(1))
    assert "--float-io converts it" in refusal(*arguments)
    assert satu_json(*arguments, "--float-io")["models"][0]["accuracy"] == 1


def test_state_is_reset_for_each_sample_and_carries_over_steps(line, rng):
    x = rng.integers(2, 9, (7, 3, 2)).astype(np.float32)
    model = running_total_model()
    assert satu_json(*line(model, x=x[:, 0], y=x[:, 0]))["models"][0]["mean_absolute_error"] == 0
    assert satu_json(*line(model, x=x, y=x.sum(1)), "--steps")["models"][0]["mean_absolute_error"] == 0


def test_values_get_errors(scores, line, rng):
    y = scores + rng.normal(size=scores.shape)
    (result,) = satu_json(*line(identity_model([1, 12]), x=scores, y=y))["models"]
    assert "accuracy" not in result
    assert result["mean_absolute_error"] == pytest.approx(abs(y - scores).mean())
    assert result["root_mean_square_error"] == pytest.approx(np.sqrt(((y - scores) ** 2).mean()))
    assert samples(result["worst"]) == np.argsort(-((y - scores) ** 2).sum(1))[:5].tolist()


@pytest.mark.parametrize("x", [[0.1, 0.4, 0.9, 0.6], [-2, -0.1, 3, 0.2]])
def test_a_single_score_is_a_probability_or_a_logit(x, line):
    (result,) = satu_json(*line(identity_model([1, 1]), x=np.float32(x), y=np.array([0, 1, 1, 1], bool)))["models"]
    assert (result["accuracy"], samples(result["worst"])) == (0.75, [1])


def test_a_model_that_chooses_the_class_itself(scores, line):
    model = Model()
    model.output(model.op("ARG_MAX", [model.input([1, 12]), np.int32(1)], Tensor([1], "int32"), output_type="INT32"))
    y = scores.argmax(1)
    y[7] += 1
    result = satu_json(*line(model.build(), model.build(), x=scores, y=y))
    assert (result["models"][1]["correct"], samples(result["models"][1]["worst"]), result["agreement"]) == (59, [7], 1)


def test_a_class_for_each_pixel(line, rng):
    x = rng.normal(size=(4, 5, 6, 3)).astype(np.float32)
    y = x.argmax(3)
    y[2, 0] = (y[2, 0] + 1) % 3
    assert "sample 2: 6 of 30 wrong" in satu_command(*line(identity_model([1, 5, 6, 3]), x=x, y=y)).stdout


def test_nan_is_the_worst_answer(scores, line):
    y = scores.argmax(1)
    scores[5] = np.nan
    y[[5, 9]] = 0, (y[9] + 1) % 12
    assert samples(satu_json(*line(identity_model([1, 12]), x=scores, y=y))["models"][0]["worst"]) == [5, 9]


@pytest.mark.parametrize(
    ("shape", "sample"), [([1, 3, 4, 1], (3, 4)), ([1, 3, 4], (12,)), ([12], (1, 12)), ([8, 12], (12,))]
)
def test_shapes_of_samples(shape, sample, scores, line):
    model = Model()
    model.output(model.op("RESHAPE", [model.input(shape), ints(-1, 12)], Tensor([1, 12])))
    arguments = line(model.build(), x=scores.reshape(60, *sample), y=scores.argmax(1))
    assert satu_json(*arguments)["models"][0]["accuracy"] == 1


def test_shuffled_inputs_and_outputs_are_matched_by_name(scores, line):
    def build(order):
        model = Model()
        inputs = {name: model.input([1, 12], name=name) for name in "ab"[::order]}
        outputs = [model.op(op, [inputs["a"], inputs["b"]], Tensor([1, 12], name=op)) for op in ("ADD", "SUB")]
        return model.output(*outputs[::order]).build()

    x = (scores, scores[::-1])
    result = satu_json(*line(build(1), build(-1), x=x, y=(x[0] - x[1]).argmax(1)), "--output-index", 1)
    assert ([model["accuracy"] for model in result["models"]], result["largest_difference"]) == ([1, 1], 0)
    assert "a file for each" in refusal(*line(build(1), build(1), x=scores))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y": np.zeros(59)}, "60 samples, but"),
        ({"y": np.full(60, 12)}, "is 12, but the classes are 0 to 11"),
        ({"y": np.full(60, 0.5)}, "is 0.5"),
        ({"y": np.full((60, 12), np.nan)}, "not finite"),
        ({"y": np.zeros((60, 5))}, "has 5 values"),
        ({"y": np.array(["a"] * 60)}, "must be numbers"),
        ({"x": np.zeros((0, 12), np.float32)}, "no samples"),
        ({"x": np.zeros((60, 2, 3, 2), np.float32)}, "does not suit"),
        ({"x": np.zeros((60, 12), np.int32)}, "holds int32"),
    ],
)
def test_wrong_data(change, cause, scores, line):
    assert cause in refusal(*line(identity_model([1, 12]), **{"x": scores, "y": np.zeros(60)} | change))


def test_wrong_usage(scores, line):
    model = identity_model([1, 12])
    assert "needs --x" in refusal(*line(model), status=2)
    assert "needs --y" in refusal(*line(model, x=scores), status=2)
    assert "eval takes A [B]" in refusal(*line(model, model, model, x=scores), status=2)
    assert "no output 1" in refusal(*line(model, model, x=scores), "--output-index", 1)


def test_a_terminal_gets_a_bar_that_is_erased(scores, line):
    ours, theirs = pty.openpty()
    command = [BUILD / "satu", *line(identity_model([1, 12]), x=scores, y=scores.argmax(1))]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, check=True)
    shown = os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    assert b"] 1/60 samples" in shown
    assert shown.endswith(b"\r\x1b[K")
    assert b"100.00% (60 of 60)" in done.stdout
