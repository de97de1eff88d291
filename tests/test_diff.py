"""satu diff, and watching tensors from Python."""

import numpy as np
import pytest
from PIL import Image

import satu
from builder import Model, Tensor, constant
from command import ROOT, identity_model, refusal, running_total_model, satu_command, satu_json
from described import colour_classifier, described, port

SCALE = 0.05


def chain(quantized=False, spoil=None, names="layer{}", bare=False):
    """Three dense layers, each with a RELU that the cpu backend folds. `spoil` gives one of them other weights."""
    rng = np.random.default_rng(1)
    coded = {"dtype": "int8", "scale": SCALE} if quantized else {}
    model = Model()
    x = model.input([1, 16], name="x", **coded if bare else {})
    if quantized and not bare:
        x = model.op("QUANTIZE", [x], Tensor([1, 16], name="quantized", **coded))
    for i in range(3):
        weights = rng.integers(-100, 100, (16, 16)) * (-1 if i == spoil else 1)
        stored = constant(weights, "int8", scale=0.005) if quantized else np.float32(weights * 0.005)
        x = model.op("FULLY_CONNECTED", [x, stored, None], Tensor([1, 16], name=names.format(i), **coded))
        x = model.op("RELU", [x], Tensor([1, 16], name=names.format(f"{i}.relu"), **coded))
    return model.output(x).build()


@pytest.fixture
def x():
    return np.linspace(-2, 2, 16, dtype=np.float32)[None]


@pytest.fixture
def line(tmp_path):
    def arguments(*files):
        paths = [tmp_path / f"file{i}" for i in range(len(files))]
        for path, contents in zip(paths, files, strict=True):
            with path.open("wb") as stream:
                stream.write(contents) if isinstance(contents, bytes) else np.save(stream, contents)
        return ["diff", *paths]

    return arguments


def names(result):
    return [layer["name"] for layer in result["layers"]]


def test_backends_agree_on_integers(line, x):
    result = satu_json(*line(chain(True), x))
    assert (result["first"]["backend"], result["second"]["backend"]) == ("reference", "cpu")
    assert {"quantized", "layer2.relu"} <= set(names(result))
    assert (result["first_difference"], result["first_parting"]) == (None, None)
    assert "all are identical" in satu_command(*line(chain(True), x), "--backend", "reference,cpu").stdout


def test_the_micro_backend_is_compared_by_its_outputs(line, x):
    result = satu_json(*line(chain(True), x), "--backend", "micro")
    assert (result["layers"], len(result["outputs"]), result["first_difference"]) == ([], 1, None)


def test_all_shows_what_fusion_hides(line, x):
    assert "layer1" not in names(satu_json(*line(chain(), x)))
    assert "layer1" in names(satu_json(*line(chain(), x), "--all"))


def test_the_tolerance_decides_where_backends_part(line):
    arguments = line(chain())
    result = satu_json(*arguments)
    assert result["first_parting"] is None
    assert 0 < result["first_difference"]["relative"] < 1e-5
    assert satu_json(*arguments, "--tolerance", 0)["first_parting"]["name"] == result["first_difference"]["name"]
    assert "seeded noise" in satu_command(*arguments).stderr


def test_the_figures_are_those_of_the_watched_tensors(line, x):
    seen = []
    for model in (chain(), chain(True)):
        session = satu.load(model).session()
        with session.watch("layer1") as watch:
            session.run(x)
        seen += [item.reals.astype(float) for item in watch]
    result = satu_json(*line(chain(), chain(True), x))
    layer = result["layers"][names(result).index("layer1")]
    largest = abs(seen[0] - seen[1]).max()
    assert (layer["node"], layer["operator"], layer["differing"]) == (2, "FULLY_CONNECTED", 16)
    assert (layer["largest"], layer["steps"]) == pytest.approx((largest, largest / SCALE))
    assert layer["relative"] == pytest.approx(largest / abs(seen[0]).max())
    assert layer["noise"] == pytest.approx(np.linalg.norm(seen[0] - seen[1]) / np.linalg.norm(seen[0]))
    assert (result["first_difference"]["name"], result["first_parting"]) == ("layer0", None)


@pytest.mark.parametrize(("pattern", "by_order"), [("layer{}", False), ("layer{};bias", False), ("other{}", True)])
@pytest.mark.parametrize("bare", [False, True])
def test_a_twin_parts_at_its_spoiled_layer(pattern, by_order, bare, line, x):
    arguments = line(chain(), chain(True, 1, pattern, bare), x)
    result = satu_json(*arguments)
    assert len(result["layers"]) == 6
    assert (result["first_parting"]["name"], result["first_parting"]["paired_by_order"]) == ("layer1", by_order)
    assert result["largest_growth"]["name"] == "layer1"
    assert 'first part at operator 0:2 FULLY_CONNECTED, tensor "layer1"' in satu_command(*arguments).stdout


@pytest.mark.parametrize("twin_first", [False, True])
def test_a_quantized_file_feeds_both(twin_first, line, x):
    models = [chain(), chain(True, bare=True)][:: -1 if twin_first else 1]
    assert satu_json(*line(*models, np.int8(x / SCALE)))["first_parting"] is None


def test_a_picture_feeds_both(line, tmp_path, rng):
    Image.fromarray(rng.integers(0, 256, (9, 9, 3), np.uint8)).save(tmp_path / "picture.png")
    twin = identity_model([1, 4, 4, 3], "int8", scale=1 / 127)
    (output,) = satu_json(*line(identity_model([1, 4, 4, 3]), twin), tmp_path / "picture.png", "--std", 255)["outputs"]
    assert 0 < output["steps"] <= 0.5001


def test_each_model_gets_a_picture_as_it_states(line, tmp_path):
    Image.new("RGB", (9, 9), (200, 100, 0)).save(tmp_path / "picture.png")
    models = [described(colour_classifier(), [port(mean=[mean], std=[1])]) for mean in (0, 30)]
    assert satu_json(*line(*models), tmp_path / "picture.png")["outputs"][0]["largest"] == 30


def test_steps_stop_where_the_sides_part(line):
    result = satu_json(
        *line(running_total_model(), identity_model([2]), np.float32([[0, 0], [1, 1], [1, 1], [5, 5]])), "--steps"
    )
    assert (result["step"], result["first_parting"]["largest"]) == (2, 1)


def unary(op, dtype="float32", shape=(2,), **fields):
    model = Model()
    return model.output(model.op(op, [model.input([2], dtype)], Tensor(shape, dtype, **fields))).build()


def test_nan_and_other_shapes_part(line):
    values = np.float32([-1, 1])
    assert satu_json(*line(unary("SQRT"), unary("SQRT"), values))["first_difference"] is None
    assert satu_json(*line(unary("ABS"), unary("SQRT"), values))["first_parting"]["differing"] == 1
    model = Model()
    model.output(model.op("EXPAND_DIMS", [model.input([2]), np.int32(0)], Tensor([1, 2])))
    assert "the shapes are [2] and [1,2]" in satu_command(*line(unary("ABS"), model.build(), values)).stdout


def test_names_stay_text(line):
    satu_command(*line(unary("ABS", name="\x1b[2J%s" + "é" * 40), unary("NEG")))


def test_models_that_cannot_be_compared(line, x):
    two = Model()
    two.output(two.input([2]), two.input([2]))
    assert "have 1 and 2 inputs" in refusal(*line(unary("ABS"), two.build()))
    assert "no scale leads" in refusal(*line(unary("NEG"), unary("NEG", "int32")))
    assert "tpu" in refusal(*line(chain(), x), "--against", "tpu", status=2)
    assert "tpu" in refusal(*line(chain(), x), "--backend", "tpu", status=2)


def test_watching_changes_no_result(x):
    session = satu.load(chain(True)).session()
    (plain,) = session.run(x)
    for everything in (False, True):
        with session.watch(all=everything) as watch:
            assert np.array_equal(session.run(x)[0], plain)
        assert np.array_equal(watch["layer2.relu"], plain)
        assert ("layer1" in watch) == everything
    assert np.array_equal(watch["layer1.relu"], np.maximum(watch["layer1"], 0))
    count = len(watch)
    session.run(x)
    assert len(watch) == count == 7


def test_watching_chosen_tensors_over_several_runs(x):
    session = satu.load(chain(True)).session()
    with session.watch("layer0", 1) as watch:
        session.run(x)
        session.run(-x)
        with pytest.raises(satu.Error, match="already"), session.watch():
            pass
    assert [(seen.name, seen.operator, seen.operator_index) for seen in watch] == 2 * [
        ("quantized", "QUANTIZE", 0),
        ("layer0", "FULLY_CONNECTED", 1),
    ]
    assert np.array_equal(watch[1], np.rint(-x / SCALE))
    np.testing.assert_allclose(next(iter(watch)).reals, x, atol=SCALE / 2)
    with pytest.raises(KeyError, match="layer1"):
        watch["layer1"]


def test_watching_leaves_the_state_alone():
    session = satu.load(running_total_model()).session()
    with session.watch("total") as watch:
        totals = [session.run([1, 2])[0].tolist() for _ in range(3)]
    assert totals == [seen.array.tolist() for seen in watch] == [[1, 2], [2, 4], [3, 6]]


def test_the_demo_on_two_backends():
    result = satu_json("diff", ROOT / "examples/demo/digits.tflite", ROOT / "examples/demo/digit.png")
    assert result["layers"]
    assert result["first_parting"] is None
