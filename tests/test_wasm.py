"""The WebAssembly package, in Node and in Chromium, and the page in examples/web."""

import gzip
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from PIL import Image

import wasm
from builder import Model, Tensor
from command import ROOT, sum_and_difference_model
from described import colour_classifier, described, detector, port
from real_models import INDEX, MATCHING, check_model, each, model_path
from samples import write_samples

pytestmark = pytest.mark.full

PACKAGE, DEMO = ROOT / "dist/wasm", ROOT / "examples/demo"
HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def node():
    host = wasm.Node()
    yield host
    host.close()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    wasm.build()
    with sync_playwright() as playwright:
        flags = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture(scope="module")
def address():
    with subprocess.Popen(
        [sys.executable, ROOT / "examples/web/serve.py", "0"], stdout=subprocess.PIPE, text=True
    ) as server:
        yield server.stdout.readline().strip()
        server.terminate()


def open_page(browser, address, isolated=True, **options):
    """`page.problems` gathers errors, dialogs, and requests for anything but this server's files."""
    page = browser.new_context(**options).new_page()
    page.problems = []
    page.on("pageerror", lambda problem: page.problems.append(problem))
    page.on("dialog", lambda problem: page.problems.append(problem))
    page.on("console", lambda message: message.type == "error" and page.problems.append(message.text))
    own = address.removesuffix("examples/web/")
    page.on("request", lambda r: (r.method != "GET" or not r.url.startswith(own)) and page.problems.append(r.url))
    if not isolated:
        page.route(address, lambda route: route.fulfill(path=ROOT / "examples/web/index.html"))
    page.goto(address)
    page.get_by_text("Draw a digit, or open a picture.").wait_for()
    return page


@pytest.fixture(scope="module")
def chromium(browser, address):
    page = open_page(browser, address)
    page.route("**/tests/js/remote.mjs", lambda route: route.fulfill(path=ROOT / "tests/js/remote.mjs"))
    return lambda request: page.evaluate("async (r) => (await import('/tests/js/remote.mjs')).answer(r)", request)


@each(MATCHING)
@pytest.mark.parametrize(("relaxed", "threads"), [(False, 1), (True, 2)], ids=["plain", "relaxed on two threads"])
@pytest.mark.parametrize("host", ["node", "chromium"])
def test_real_model(host, entry, relaxed, threads, request):
    model = wasm.Model(request.getfixturevalue(host), model_path(entry), relaxed=relaxed, threads=threads)
    assert (model.isa, model.threads) == ("wasm-relaxed" if relaxed else "wasm", min(threads, os.cpu_count()))
    check_model(entry, model)


@each([entry for entry in MATCHING if model_path(entry).is_dir()])
def test_zipped_package(entry, node, tmp_path):
    archive = shutil.make_archive(tmp_path / "package", "zip", model_path(entry))
    check_model(entry, wasm.Model(node, (tmp_path / archive).read_bytes()))


@each([entry for entry in INDEX if entry["expect"] == "refuse"])
def test_model_for_an_accelerator_is_refused(entry, node):
    with pytest.raises(AssertionError, match=r"(?s)SatuError.*ethos-u"):
        wasm.Model(node, model_path(entry))


def test_operators_and_tuned_kernels():
    tests = ["tests/ops", *map(str, ROOT.glob("tests/test_tuned_*.py"))]
    command = [sys.executable, "-m", "pytest", "-q", "-m", "not full", "-p", "wasm_twin", "-n", "auto", *tests]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONPATH": "tests:build/python"}, check=True)


def test_interface(tmp_path):
    wasm.build()
    write_samples(tmp_path)
    shutil.copy(DEMO / "digits.tflite", tmp_path)
    (tmp_path / "digit.rgba").write_bytes(Image.open(DEMO / "digit.png").convert("RGBA").tobytes())
    (tmp_path / "signatures.tflite").write_bytes(sum_and_difference_model())
    (tmp_path / "colours.tflite").write_bytes(colour_classifier().build())
    (tmp_path / "detector.tflite").write_bytes(detector().build())
    gather = Model()
    gather.output(gather.op("GATHER", [gather.input([3], "string"), gather.input([2], "int64")], Tensor([2], "string")))
    (tmp_path / "gather.tflite").write_bytes(gather.build())
    added = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[300] x) => (float[300] y) {y = Add(x, w)}'
    )
    added.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(300, dtype=np.float32), "w"))
    onnx.save(added, tmp_path / "added.onnx", save_as_external_data=True, location="added.data")
    environment = os.environ | {"SATU_TEST_FOLDER": str(tmp_path)}
    subprocess.run(["node", "--test", ROOT / "tests/js/interface.test.mjs"], env=environment, check=True)


def test_types():
    wasm.build()
    flags = ["--noEmit", "--strict", "--target", "es2022", "--module", "node16", "--moduleResolution", "node16"]
    subprocess.run(["tsc", *flags, ROOT / "tests/js/typed.mts"], check=True)


def test_the_manuals_program_with_the_installed_package(tmp_path):
    wasm.build()
    shutil.copytree(PACKAGE, tmp_path / "node_modules/satu")
    shutil.copy(DEMO / "digits.tflite", tmp_path)
    (tmp_path / "main.mjs").write_text(
        re.search(r"```js\n(.*?)```", (ROOT / "docs/javascript.md").read_text(), re.S)[1]
    )
    assert "[ 1, 10 ]" in subprocess.check_output(["node", "main.mjs"], cwd=tmp_path, text=True, timeout=120)


@pytest.mark.parametrize("module", ["satu.wasm", "satu-relaxed.wasm"])
def test_size(module):
    wasm.build()
    assert sum(len(gzip.compress(path.read_bytes())) for path in [PACKAGE / module, *PACKAGE.glob("*.mjs")]) <= 600_000


def test_a_canvas_and_a_video_frame_are_pictures(browser, address):
    script = """async (bytes) => {
      const session = (await (await import("/dist/wasm/satu.mjs")).load(new Uint8Array(bytes))).session();
      const canvas = Object.assign(document.createElement("canvas"), { width: 32, height: 16 });
      const context = Object.assign(canvas.getContext("2d"), { fillStyle: "#ff0033" });
      context.fillRect(0, 0, 32, 16);
      const video = Object.assign(document.createElement("video"), { srcObject: canvas.captureStream(), muted: true });
      const redraw = setInterval(() => context.fillRect(0, 0, 32, 16), 20);
      await video.play();
      clearInterval(redraw);
      const frame = new VideoFrame(canvas, { timestamp: 0 });
      const pictures = [canvas, context.getImageData(0, 0, 5, 5), await createImageBitmap(canvas), frame, video];
      return pictures.map((picture) => [...session.run({ picture, std: 51 })[0].data]);
    }"""
    *still, video = open_page(browser, address).evaluate(script, list(colour_classifier().build()))
    assert still == [[5, 0, 1]] * 4
    np.testing.assert_allclose(video, [5, 0, 1], atol=0.2)  # It may pass through YUV.


def draw(page, *points):
    box = page.locator("#picture").bounding_box()
    for index, (x, y) in enumerate(points):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=4)
        if index == 0:
            page.mouse.down()
    page.mouse.up()


def best(page, text):
    page.locator("#result li:first-child", has_text=text).wait_for()


@pytest.mark.parametrize(("width", "isolated"), [(360, False), (1200, True)], ids=["phone", "desktop"])
def test_page(browser, address, width, isolated, tmp_path):
    page = open_page(browser, address, isolated, viewport={"width": width, "height": 800})
    draw(page, (0.3, 0.25), (0.7, 0.25), (0.45, 0.8))
    best(page, "seven")
    assert "ms a run" in page.inner_text("#time")
    assert "CONV_2D" in page.inner_text("#steps")
    assert ("1 thread." in page.inner_text("#model")) == (not isolated or os.cpu_count() == 1)
    page.screenshot(path=tmp_path / "digit.png", full_page=True)
    page.click("#clear")
    draw(page, (0.15, 0.1), (0.13, 0.5))
    best(page, "one")

    Image.new("RGB", (300, 200), "lime").save(tmp_path / "green.jpg")
    labels = f"red\n{HOSTILE * 9}\nblue\n"
    outputs = [port(labels="labels.txt")]
    model = described(colour_classifier(), [port(mean=[0], std=[255], image=True)], outputs, {"labels.txt": labels})
    (tmp_path / f"{HOSTILE}.tflite").write_bytes(model)
    page.set_input_files("#files", [tmp_path / f"{HOSTILE}.tflite", tmp_path / "green.jpg"])
    best(page, HOSTILE)
    assert HOSTILE in page.inner_text("#model")
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    (tmp_path / "cut.tflite").write_bytes(model[:100])
    page.set_input_files("#files", tmp_path / "cut.tflite")
    page.get_by_role("alert").get_by_text("corrupt").wait_for()

    drop = """(files) => {
      const dataTransfer = new DataTransfer();
      for (const [name, bytes] of files) dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(drop, [["boxes.tflite", list(detector().build())], ["labels.txt", list(b"cat\ndog\nbird\n")]])
    page.get_by_role("alert").get_by_text("Pixels").wait_for()
    page.select_option("#scaling", "unit")
    best(page, "bird")
    page.screenshot(path=tmp_path / "boxes.png", full_page=True)
    assert page.problems == []


def test_the_server_gives_only_the_page(browser, address):
    requests = browser.new_context().request
    assert requests.get(f"{address}page.mjs").ok
    assert [requests.get(address + path).status for path in ("../../Makefile", "%2e%2e/%2e%2e/.git/HEAD")] == [404, 404]
