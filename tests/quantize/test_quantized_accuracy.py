"""What keeps a quantized model accurate, what happens when it is not, and what is refused."""

import numpy as np
import pytest
from quantized import cnn, dense, float_outputs, loss, smooth

import llama
import satu
from builder import Model, Tensor, ints
from graphs import apply, conv, floats
from satu.llm import export


def one_layer(weights, bias=None):
    model = Model()
    x = model.input([1, weights.shape[1]])
    return model.output(apply(model, "FULLY_CONNECTED", x, weights, bias, shape=[1, len(weights)])).build()


@pytest.mark.parametrize("block", [32, 0])
def test_samples_let_weights_make_up_for_each_other(quantize, rng, block):
    weights, mixing = floats(rng, 70, 128), rng.normal(size=(128, 128)) * 0.9 ** np.arange(128)[:, None]
    x = np.float32(rng.normal(size=(700, 128)) @ mixing)
    plain, informed = (quantize(one_layer(weights), "int4", block=block, x=given) for given in (None, x[100:]))
    errors = [loss(result.run(x[:100])[0], x[:100] @ weights.T) for result in (plain, informed)]
    assert errors[1] < 0.45 * errors[0]


def test_a_bias_takes_up_the_mean_error(quantize, rng):
    model, window = Model(), {"padding": "VALID", "stride_w": 1, "stride_h": 1, "depth_multiplier": 2}
    inputs = [model.input([1, 5, 5, 4]), floats(rng, 1, 5, 5, 8), floats(rng, 8)]
    content = model.output(apply(model, "DEPTHWISE_CONV_2D", *inputs, shape=[1, 1, 1, 8], **window)).build()
    x = np.float32(rng.normal([3, -2, 1, 5], 0.02, (50, 5, 5, 4)))
    assert loss(quantize(content, "16x8", x=x).run(x)[0], float_outputs(content, x)[0]) < 3e-4


def test_a_rare_outlier_is_clipped(quantize, rng):
    x = np.float32(rng.normal(size=(1000, 4096)))
    x[0, 0] = 200
    result = quantize(one_layer(floats(rng, 4, 4096)), x=x, integer_io=True)
    assert satu.load(result.path).session().inputs[0].scale < 100 / 255


def test_a_large_bias_beside_small_weights(quantize, rng):
    weights, bias = floats(rng, 4, 8) * np.float32([[1], [1e-12], [0], [1]]), np.float32([1, 2, -3, 0])
    x = floats(rng, 20, 8)
    for form in ("int8", "16x8"):
        assert loss(quantize(one_layer(weights, bias), form, x=x).run(x)[0], x @ weights.T + bias) < 0.01


def detector(rng):
    model = Model()
    x = conv(model, rng, model.input([1, 8, 8, 3]), 8)
    boxes = apply(model, "MUL", apply(model, "LOGISTIC", conv(model, rng, x, 4, 1)), np.float32(640))
    joined = apply(
        model, "CONCATENATION", boxes, apply(model, "LOGISTIC", conv(model, rng, x, 2, 1)), shape=[1, 8, 8, 6], axis=3
    )
    return model.output(apply(model, "RESHAPE", joined, ints(1, 64, 6), shape=[1, 64, 6])).build()


def test_boxes_and_scores_share_no_scale(quantize, rng):
    content, x = detector(rng), smooth(rng, 30, 8, 8, 3)
    assert loss(quantize(content, x=x).run(x[:1])[0][..., 4:], float_outputs(content, x[:1])[0][..., 4:]) < 0.03
    with pytest.raises(satu.Error, match=r"joins values of unlike size in operator \d+ \(CONCATENATION\)"):
        quantize(content, x=x, integer_io=True)


def test_layout_operators_make_no_float_islands(quantize, rng):
    model = Model()
    x = apply(model, "TRANSPOSE", model.input([1, 3, 6, 6]), ints(0, 2, 3, 1), shape=[1, 6, 6, 3])
    x = apply(
        model,
        "PADV2",
        conv(model, rng, x, 4),
        ints([0, 0], [1, 0], [1, 0], [0, 0]),
        np.float32(-np.inf),
        shape=[1, 7, 7, 4],
    )
    x = apply(
        model,
        "MAX_POOL_2D",
        x,
        shape=[1, 6, 6, 4],
        filter_width=2,
        filter_height=2,
        stride_w=1,
        stride_h=1,
        padding="VALID",
    )
    x = apply(model, "CONCATENATION", x, apply(model, "LOGISTIC", x), shape=[1, 6, 6, 8], axis=3)
    result = quantize(model.output(conv(model, rng, x)), x=smooth(rng, 20, 3, 6, 6))
    assert result.names("float32") == ["DEQUANTIZE"] and result.report.loss < 0.04


def test_a_batch_norm_moves_into_its_layer(quantize, rng):
    model, gains = Model(), np.float32(10.0 ** rng.uniform(-1, 1, 8))
    x = apply(model, "MUL", conv(model, rng, model.input([1, 6, 6, 3]), 8), gains)
    content = model.output(apply(model, "ADD", x, floats(rng, 8), fused_activation_function="RELU")).build()
    samples = smooth(rng, 20, 6, 6, 3)
    result = quantize(content, x=samples)
    assert result.names() == ["QUANTIZE", "CONV_2D", "DEQUANTIZE"]
    assert loss(result.run(samples)[0], float_outputs(content, samples)[0]) < 0.03


def fragile(rng):
    """One channel of the third layer's result is a thousand times the others, and the fourth ignores it."""
    model, loud, deaf = Model(), floats(rng, 32, 32) / 3, floats(rng, 32, 32) / 3
    loud[0] *= 1000
    deaf[:, 0] = 0
    x = dense(model, rng, dense(model, rng, model.input([1, 32]), 32), 32)
    x = apply(model, "FULLY_CONNECTED", apply(model, "FULLY_CONNECTED", x, loud, None), deaf, None)
    return model.output(dense(model, rng, dense(model, rng, x, 32, bias=False), 32, bias=False)).build()


def test_a_collapse_is_an_error_and_a_budget_mends_it(quantize, rng, tmp_path):
    content, x = fragile(rng), smooth(rng, 100, 32)
    with pytest.raises(satu.Error, match="has collapsed") as caught:
        quantize(content, x=x)
    assert caught.value.status == satu.Status.BAD_DATA and not list(tmp_path.iterdir())
    for limit, form in ((0.1, "16x8"), (0.025, "float32")):
        report = quantize(content, x=x, max_loss=limit).report
        assert report.loss <= limit
        assert {layer.index for layer in report.layers if layer.form == form} >= {2, 3}
        assert limit < 0.1 or sorted(layer.index for layer in report.layers if layer.widened) == [2, 3]


def test_the_report(quantize, rng):
    content, x = cnn(rng).build(), smooth(rng, 50, 12, 12, 3) * floats(rng, 50, 1, 1, 3) * 9
    held, (want,) = np.arange(2, 50, 5), float_outputs(content, x)
    y = want.argmax(-1)
    y[held[:3]] = (y[held[:3]] + 1) % 10
    result = quantize(content, "int4", x=x, y=y)
    got, report = np.concatenate([result.run(x[i : i + 1])[0] for i in held]), result.report
    assert (report.calibration_samples, report.judged_samples, report.held_out) == (40, 10, True)
    assert report.loss == pytest.approx(loss(got, want[held]), rel=1e-3)
    assert report.agreement == np.mean(got.argmax(-1) == want[held].argmax(-1))
    assert (report.float_accuracy, report.accuracy) == (0.7, np.mean(got.argmax(-1) == y[held]))
    assert [layer.noise for layer in report.layers] == sorted((layer.noise for layer in report.layers), reverse=True)
    x[held] *= 50
    assert quantize(content, "int4", x=x, threads=2).path.read_bytes() == result.path.read_bytes()
    assert not quantize(content, x=x[:4]).report.held_out


def test_a_final_choice_is_judged_by_its_scores(quantize, rng):
    model = Model()
    scores = dense(model, rng, model.input([1, 16]), 200)
    model.output(*model.op("TOPK_V2", [scores, np.int32(50)], [Tensor([1, 50]), Tensor([1, 50], "int32")]))
    assert 0 < quantize(model, x=smooth(rng, 30, 16)).report.loss < 0.03


def test_samples_of_several_lengths_by_name(quantize, rng):
    model = Model()
    content = model.output(
        dense(model, rng, model.input([1, 1, 8], name="rows", shape_signature=[1, -1, 8]), 4)
    ).build()
    samples = [smooth(rng, 1, length, 8).astype(np.float64) for length in range(3, 13)]
    result = quantize(content, x={"rows": samples})
    assert loss(result.run(samples[4])[0], float_outputs(content, np.float32(samples[4]))[0]) < 0.03


@pytest.mark.parametrize(
    ("form", "options", "cause"),
    [
        ("int8", {"x": None}, "int8 needs samples"),
        ("16x8", {"x": np.zeros((0, 8), np.float32)}, "16x8 needs samples"),
        ("int3", {}, "unknown form"),
        ("int8", {"block": 32}, "only int4 has blocks"),
        ("int4", {"block": 48}, "not 48"),
        ("dynamic", {"integer_io": True}, "integer activations"),
        ("dynamic", {"x": None, "max_loss": 0.1}, "needs samples"),
        ("int8", {"max_loss": 1e-6, "integer_io": True}, "inputs and outputs alone"),
        ("int8", {"x": np.full((9, 8), np.nan, np.float32)}, "sample 0: .* holds NaN"),
        ("int8", {"x": np.zeros((9, 7), np.float32)}, "sample 0: "),
        ("int8", {"y": [1, 2]}, "one class for each sample"),
        ("int8", {"signature": "absent"}, "no signature"),
        ("int4", {"text": "words"}, "only a language model"),
        ("int8", {"suffix": ".onnx"}, "must end in .tflite or .circle"),
    ],
)
def test_refusals(quantize, rng, tmp_path, form, options, cause):
    with pytest.raises(satu.Error, match=cause):
        quantize(one_layer(floats(rng, 4, 8)), form, **{"x": floats(rng, 9, 8), **options})
    assert not list(tmp_path.iterdir())


def test_models_that_are_refused(quantize, rng):
    weights, x = floats(rng, 4, 32), floats(rng, 9, 32)
    for form, cause in (("int8", "quantized already"), ("dynamic", "quantized already"), ("int4", "float model")):
        with pytest.raises(satu.Error, match=cause):
            quantize(quantize(one_layer(weights), form, x=x).path, x=x)
    weights[1, 2] = np.inf
    with pytest.raises(satu.Error, match=r"weights .* hold inf"):
        quantize(one_layer(weights), "dynamic")


def test_an_exception_from_progress_cancels(quantize, rng, tmp_path):
    def interrupt(stage, done, total):
        if stage == "calibrating" and done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        quantize(cnn(rng), x=smooth(rng, 10, 12, 12, 3), progress=interrupt)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("tied", [False, True])
def test_a_language_model_with_text(quantize, rng, tmp_path, tied):
    folder = llama.write_checkpoint(tmp_path / "checkpoint", tie_word_embeddings=tied)
    export(folder, tmp_path / "plain", weights="q4_0")
    words = ["the", "ferry", "leaves", "at", "seven", "unless", "fog", "lies", "on", "water"]
    text, other = (" ".join(rng.choice(words, count)) for count in (600, 30))
    result = quantize(folder, "int4", "", text=text)
    tokens = np.int32(satu.Tokenizer(result.path).encode(other))
    want, plain, got = (
        satu.load(path).session(signature="score").run(tokens, np.int32(0))[0]
        for path in (folder, tmp_path / "plain", result.path)
    )
    assert loss(got, want) < 0.7 * loss(plain, want) and result.report.divergence > 0
    assert result.report.bytes == pytest.approx((tmp_path / "plain/model.circle").stat().st_size, rel=0.01)
    assert next(satu.llm.Generator(result.path).generate(tokens.tolist())) == got[-1].argmax()
    tight = quantize(folder, "int4", "", text=text, max_loss=result.report.loss / 2).report
    assert {layer.form for layer in tight.layers} == {"q4_0", "q8_0"} and tight.loss <= result.report.loss / 2
    for form, suffix, cause in (("16x8", "", "int8 and int4"), ("int4", ".tflite", "is a folder")):
        with pytest.raises(satu.Error, match=cause):
            quantize(folder, form, suffix, text=text)
