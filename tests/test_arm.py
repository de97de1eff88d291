"""Cross-builds for Arm, and checks under QEMU that each processor picks its kernels and gives the host's results."""

import json
import os
import platform
import subprocess
import sys
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
from PIL import Image

import oracle
import satu
import test_tuned_attention as attention
import test_tuned_rows as rows
from builder import Model, fed
from command import DATA, ROOT, identity_model, satu_command, saved_outputs
from described import colour_classifier
from graphs import floats
from ops.test_blocks import dense, ggml_weights
from oracle import pick
from test_tuned_layers import byte_winograd, each_integer_layer, image, inverted_block
from tuned import TYPES, Net, between, channel_count, window

pytestmark = [
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the cross compilers are those for x86-64"),
    pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="QEMU cannot host AddressSanitizer"),
]

SHARED = DATA / "models"
INDEX = json.loads((SHARED / "index.json").read_text()) if SHARED.is_dir() else []
KERNEL_TESTS = sorted(path.stem for path in (ROOT / "tests/c").glob("test_kernels_*.c"))
OF_EVERY_SET = ["test_kernels_products", "test_kernels_blocks", "test_kernels_rows"]  # The rest are neon's in all.


def call(*command, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "SATU_ISA"} | variables
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=ROOT, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@cache
def built(preset, targets=("satu_cli", "test_image", *KERNEL_TESTS)):
    call("make", preset, f"CROSS_TARGETS={' '.join(targets)}")
    return ROOT / f"build-{preset}"


@dataclass(frozen=True)
class Processor:
    cpu: str
    isa: str
    preset: str = "raspberry-pi"
    emulator: str = "qemu-aarch64"
    sysroot: str = ".cache/sysroot-arm64"

    def call(self, program, *arguments, **variables):
        path = built(self.preset) / program
        return call(self.emulator, "-cpu", self.cpu, "-L", self.sysroot, path, *arguments, **variables)

    def run(self, model, inputs, folder, *flags):
        report = json.loads(self.call("satu", "run", model, *inputs, "-o", folder, "--json", *flags))
        return report["isa"], saved_outputs(folder)


A53, A76, MAX = Processor("cortex-a53", "neon"), Processor("cortex-a76", "dotprod"), Processor("max,sve=off", "i8mm")
A72 = Processor("cortex-a72", "neon-a72")
ARMV7 = Processor("cortex-a7", "portable", "armv7", "qemu-arm", ".cache/sysroot-armhf")
each_processor = pytest.mark.parametrize(
    "processor",
    [A53, A72, A76, MAX, pytest.param(ARMV7, marks=pytest.mark.full)],
    ids=["a53", "a72", "a76", "max", "armv7"],
)


def check_kernels(processor, program):
    report = processor.call(f"tests/c/{program}", SATU_TEST_KERNELS=processor.isa)
    assert "[       OK ]" in report.partition(f"Kernel set: {processor.isa}")[2]


@each_processor
@pytest.mark.parametrize("program", OF_EVERY_SET)
def test_kernels(processor, program):
    check_kernels(processor, program)


@pytest.mark.parametrize("program", [name for name in KERNEL_TESTS if name not in OF_EVERY_SET])
def test_kernels_that_all_sets_share(program):
    check_kernels(A53, program)


def test_picture_kernels():
    models = built(A53.preset) / "tests/c/models"  # Only ctest writes these, and it cannot run this build.
    models.mkdir(exist_ok=True)
    (models / "colour_classifier.tflite").write_bytes(colour_classifier().build())
    assert "[       OK ] test_tuned_resize" in A53.call("tests/c/test_image")


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("picture", "side"), [((131, 203), (24, 37)), ((9, 5), (33, 50)), ((40, 67), (40, 67)), ((300, 2), (3, 1))], ids=str
)
def test_resized_pictures(picture, side, channels, rng, tmp_path):
    model, path = tmp_path / "model.tflite", tmp_path / "picture.png"
    model.write_bytes(identity_model([1, *side, channels], "uint8"))
    Image.fromarray(rng.integers(0, 256, picture if channels == 1 else (*picture, 3), np.uint8)).save(path)
    satu_command("run", model, path, "-o", tmp_path / "host", "--mean", 0, "--std", 1)
    _, (output,) = A53.run(model, [path], tmp_path / "arm", "--mean", 0, "--std", 1)
    np.testing.assert_array_equal(output, saved_outputs(tmp_path / "host")[0])


@pytest.mark.full
@pytest.mark.parametrize("processor", [MAX, ARMV7], ids=["max", "armv7"])
def test_all_c_tests(processor):
    """On `max` that is every kernel set, the portable one too."""
    folder = built(processor.preset, ("all",))
    call("ctest", "--test-dir", folder, "--output-on-failure", "-j", os.cpu_count(), QEMU_CPU=processor.cpu)


@pytest.mark.parametrize(
    ("processor", "ceiling", "chosen"),
    [(MAX, "dotprod", "dotprod"), (MAX, "neon", "neon"), (MAX, "portable", "portable"), (A53, "i8mm", "neon"),
     (A72, "neon", "neon"), (A76, "avx2", "dotprod")],
)  # fmt: skip
def test_ceiling(processor, ceiling, chosen, tmp_path, rng):
    model, noise = ROOT / "examples/demo/digits.tflite", rng.integers(-128, 128, (1, 28, 28, 1), np.int8)
    np.save(tmp_path / "noise.npy", noise)
    isa, (output,) = processor.run(model, [tmp_path / "noise.npy"], tmp_path / "out", "--isa", ceiling)
    assert isa == chosen
    np.testing.assert_array_equal(output, satu.load(model, backends="reference").session().run(noise)[0])


def check_against_host(processor, graph, folder, *flags):
    model = folder / "model"
    model.write_bytes(graph.build())
    inputs = [folder / f"{index}.npy" for index in range(len(graph.feeds))]
    for path, array in zip(inputs, graph.feeds, strict=True):
        np.save(path, array)
    isa, outputs = processor.run(model, inputs, folder / "out", *flags)
    assert isa == processor.isa
    expected = satu.load(model, backends="reference").session().run(*graph.feeds)
    for index, (got, want) in enumerate(zip(outputs, expected, strict=True)):
        oracle.assert_same(got, want, f"output {index} of\n{graph}")


def every_way_into_a_product(net):
    """Each path that stages bytes or packs weights, since the Arm sets differ from the others in both."""
    rng = net.rng
    x = image(net, channel_count(rng, 24) + 1, most=10)
    yield net.conv(x, channel_count(rng, 40), **window(rng))
    yield net.conv(net.feed(1, 9, 11, 3), 20, (3, 3), stride=(2, 2))
    yield net.conv(net.feed(1, 5, 6, 4 * between(rng, 1, 12)), channel_count(rng, 40))
    yield net.conv(net.feed(1, 5, 6, 3 * between(rng, 1, 9)), 18, groups=3, **window(rng, most=3))
    yield net.depthwise(x, multiplier=pick(rng, 1, 2), **window(rng, most=7))
    yield net.dense(net.feed(1, channel_count(rng)), channel_count(rng, 72))
    yield net.dense(net.feed(7, channel_count(rng)), channel_count(rng, 72))
    if net.form != "dynamic":
        yield net.transposed(x, channel_count(rng, 24), (3, 2), (2, 2))
        yield inverted_block(net, image(net, channel_count(rng, 24), most=12), channel_count(rng, 56))
        yield net.conv(net.binary("MUL", x, net.feed(1, 1, 1, x.shape[3])), 9)
        yield net.mean(x)
    if net.form == "int8":
        yield byte_winograd(net)
        for _, w, bias, y in each_integer_layer(net, between(rng, 2, 20)):
            factors = 2 ** rng.uniform(-12, 10, bias.shape).astype(np.float32)
            w.scale, bias.scale = w.scale * factors, bias.scale * factors
            yield y
    net.weights = fed
    yield net.conv(x, channel_count(rng, 40), **window(rng, most=3))
    yield net.depthwise(x, **window(rng))


@each_processor
@pytest.mark.parametrize("form", ["float32", "int8", "int16"])
def test_parts_of_transformers(processor, form, rng, tmp_path):
    net = Net(rng, form)
    net.output(*(attention.attention(net, spelling, most_tokens=48) for spelling in attention.SPELLINGS))
    net.output(*(y for spelling in rows.NORMS for y in rows.norm(net, spelling)))
    if form == "int16":
        net.output(*rows.int16_maps(net), *rows.int16_layers(net))
    if form == "float32":
        net.output(rows.volume(net))
    check_against_host(processor, net, tmp_path)


@each_processor
@pytest.mark.parametrize("form", [*TYPES, "dynamic"])
@pytest.mark.parametrize("threads", [1, pytest.param(2, marks=pytest.mark.full)])
def test_random_layers(processor, form, threads, rng, tmp_path):
    net = Net(rng, form)
    check_against_host(processor, net.output(*every_way_into_a_product(net)), tmp_path, "--threads", threads)


@each_processor
def test_weights_in_blocks(processor, rng, tmp_path):
    model = Model(circle=True)
    products = [
        dense(model, fed(floats(rng, rows, 96)), ggml_weights(rng, kind, 70, 96)[0])
        for kind in ("q4_0", "q8_0")
        for rows in (1, 17)
    ]
    check_against_host(processor, model.output(*products), tmp_path)


@pytest.mark.full
@each_processor
@pytest.mark.parametrize("entry", [e for e in INDEX if e["expect"] == "match"], ids=lambda entry: entry["name"])
def test_real_model(processor, entry, tmp_path):
    from test_shared_models import check_outputs, model_path, numbered  # It skips when the folder is absent.

    folder = SHARED / entry["name"]
    isa, outputs = processor.run(model_path(entry), numbered(folder, "input"), tmp_path / "once")
    assert isa == processor.isa
    check_outputs(entry, outputs)
    if "stream" in entry:
        _, outputs = processor.run(model_path(entry), numbered(folder / "stream", "input"), tmp_path / "all", "--steps")
        check_outputs(entry, outputs, stream=True)


@pytest.mark.full
def test_inner_loops_keep_the_multipliers_busy():
    call("scripts/install-packages.sh", "arm-loops")
    assert "dotprod" in call(sys.executable, "scripts/arm_loops.py", built("raspberry-pi") / "libsatu.a")
