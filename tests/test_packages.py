"""nnpackages, as folders and as zip archives."""

import io
import json
import os
import stat
import struct
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

import satu
from builder import Model, Tensor
from oracle import check, refused

X = np.array([1, -2, 3.5], np.float32)
MANIFEST = "metadata/MANIFEST"
CHAIN = {"pkg-inputs": ["0:0:0"], "pkg-outputs": ["1:0:0"], "model-connect": [{"from": "0:0:0", "to": ["1:0:0"]}]}


def with_constant(operator, value, circle=False):
    model = Model(circle)
    x = model.input([3], name="x")
    y = model.op(operator, [x, np.float32(value)], Tensor([3], name="y"))
    return model.output(y).signature("serve", {"given": x}, {"result": y}).build()


def passing_on(dtype, **encoding):
    model = Model()
    return model.output(
        model.op("RESHAPE", [model.input([3], dtype, **encoding)], Tensor([3], dtype, **encoding), new_shape=[3])
    ).build()


ADD_ONE, DOUBLE = with_constant("ADD", 1), with_constant("MUL", 2, circle=True)


def contents(*models, **keys):
    """The files of a package, by path."""
    files = {f"model{index}.bin": data for index, data in enumerate(models)}
    manifest = {"major-version": "1", "minor-version": "3", "patch-version": "0", "models": list(files)} | keys
    return files | {MANIFEST: json.dumps(manifest).encode()}


def as_zip(files, prefix="", compression=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        for name, data in files.items():
            archive.writestr(prefix + name if prefix else name, data)
    return stream.getvalue()


def as_folder(files, root):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root


@pytest.fixture(params=["folder", "zip", "zip with a top folder"])
def pack(request, tmp_path_factory):
    """Turns files into something to load."""
    if request.param == "folder":
        return lambda files: as_folder(files, tmp_path_factory.mktemp("package"))
    return lambda files: as_zip(files, "" if request.param == "zip" else "my net/")


@pytest.mark.parametrize("minor", "0123")
def test_one_model(pack, minor):
    package = pack(contents(ADD_ONE, **{"minor-version": minor, "model-types": ["tflite"], "unknown": {"key": 1}}))
    check(package, [X], X + 1)
    model = satu.load(package)
    assert list(model.signatures) == ["serve"]
    np.testing.assert_array_equal(model.session(signature="serve").run(given=X)["result"], X + 1)


@pytest.mark.parametrize("name", ["package", "package.zip"])
def test_a_package_that_a_release_opened_still_opens(name):
    """Never write these samples again."""
    model = satu.load(Path(__file__).parent / "released" / name)
    assert model.session().run(X)[0].tolist() == [4, -2, 9]
    assert model.config("BACKENDS") == "cpu"


def test_content_decides_the_model_type(pack):
    check(pack(contents(DOUBLE, **{"model-types": ["tflite"]})), [X], X * 2)


@pytest.mark.parametrize("path", ["nets/a.tflite", "./nets//a.tflite", "other/../nets/a.tflite", "nets\\a.tflite"])
def test_ways_to_write_a_path(pack, path):
    check(pack(contents(models=[path]) | {"nets/a.tflite": ADD_ONE}), [X], X + 1)


def test_archives_of_other_tools(tmp_path):
    files = contents(ADD_ONE)
    stored = tmp_path / "no extension"
    stored.write_bytes(as_zip(files, compression=zipfile.ZIP_STORED))
    windows = as_zip({name.replace("/", "\\"): data for name, data in files.items()}, "net\\")
    mac = as_zip({"net/": b"", "__MACOSX/net/metadata/._MANIFEST": b"x"} | {f"net/{k}": v for k, v in files.items()})
    for package in (stored, windows, mac, as_zip(files, "./")):
        check(package, [X], X + 1)


def test_manifest_with_byte_order_mark_and_numeric_versions(pack):
    files = contents(ADD_ONE, **{"major-version": 1, "minor-version": 0, "configs": None})
    files[MANIFEST] = b"\xef\xbb\xbf" + files[MANIFEST].replace(b", ", b",\r\n")
    check(pack(files), [X], X + 1)


def test_a_manifest_with_comments_and_trailing_commas(pack):
    manifest = rb"""// It's "version 1.
        { /* "models": ["absent"], **/ "note": "a \" /* and \\", "url": "https://example.org",
          "models": ["a,]/*.bin" /* , */, // The only one.
          ],
        } // The end"""
    check(pack({MANIFEST: manifest, "a,]/*.bin": ADD_ONE}), [X], X + 1)


@pytest.mark.parametrize(
    ("text", "byte"), [(b'/* a */ {"models": /* b', 19), (b'{"models": ["a",,]}', 17), (b'{"a": 1/**/2}', 11)]
)
def test_a_comment_hides_no_mistake(text, byte):
    with pytest.raises(satu.Error, match=f"is not JSON: it goes wrong at byte {byte}$"):
        satu.load(as_zip({MANIFEST: text}))


def test_configuration(pack):
    text = b"\xef\xbb\xbfBACKENDS = cpu\r\n# A=1\r\nno setting\r\n\tB\t=x=y # why\r\nC=1\r\nEMPTY=\r\nC=2"
    model = satu.load(
        pack(contents(ADD_ONE, configs=["a.cfg", "b.cfg"]) | {"metadata/a.cfg": text, "metadata/b.cfg": b"D=1"})
    )
    settings = {key: model.config(key) for key in ("BACKENDS", "A", "B", "C", "D", "EMPTY")}
    assert settings == {"BACKENDS": "cpu", "A": None, "B": "x=y", "C": "2", "D": None, "EMPTY": ""}


@pytest.mark.parametrize("extra", [{}, {"metadata/a.cfg": b""}])
def test_absent_or_empty_configuration(pack, extra):
    assert satu.load(pack(contents(ADD_ONE, configs=["a.cfg"]) | extra)).config("A") is None


def check_wired(package, inputs, expected):
    """The interpreter reads one file, and says so."""
    check(package, inputs, expected, micro=False)
    with pytest.raises(satu.Error, match="the interpreter reads one file"):
        satu.load(package, backends="micro").session().run(*inputs)


def test_chain_keeps_each_models_signatures(pack):
    package = pack(contents(ADD_ONE, DOUBLE, **CHAIN))
    check_wired(package, [X], (X + 1) * 2)
    model = satu.load(package)
    assert list(model.signatures) == ["0:serve", "1:serve"]
    np.testing.assert_array_equal(model.session(signature="1:serve").run(given=X)["result"], X * 2)


def test_chain_follows_a_resized_input():
    longer = np.arange(7, dtype=np.float32)
    check_wired(as_zip(contents(ADD_ONE, DOUBLE, **CHAIN)), [longer], (longer + 1) * 2)


def test_fan_out_and_the_order_of_inputs_and_outputs(pack):
    model = Model()
    subtract = model.output(model.op("SUB", [model.input([3]), model.input([3])], Tensor([3]))).build()
    wiring = {
        "pkg-inputs": ["2:0:1", "0:0:0"],
        "pkg-outputs": ["2:0:0", "0:0:0", "1:0:0"],
        "model-connect": [{"from": "0:0:0", "to": ["1:0:0", "2:0:0"]}],
    }
    check_wired(pack(contents(ADD_ONE, DOUBLE, subtract, **wiring)), [X * 5, X], [X + 1 - X * 5, X + 1, (X + 1) * 2])


@pytest.mark.parametrize(
    ("first", "second", "given", "expected"),
    [
        (ADD_ONE, passing_on("int8", scale=0.5, zero_point=3), X, np.int8([7, 1, 12])),
        (passing_on("uint8", scale=0.5, zero_point=100), DOUBLE, np.uint8([0, 100, 255]), np.float32([-100, 0, 155])),
        (
            passing_on("uint8", scale=1, zero_point=128),
            passing_on("int8", scale=2),
            np.uint8([0, 128, 140]),
            np.int8([-64, 0, 6]),
        ),
    ],
    ids=["quantize", "dequantize", "requantize"],
)
def test_edges_convert(first, second, given, expected):
    check_wired(as_zip(contents(first, second, **CHAIN)), [given], expected)


def chain_with(**changes):
    return contents(ADD_ONE, DOUBLE, **(CHAIN | {key.replace("_", "-"): value for key, value in changes.items()}))


INVALID = [
    ({"model.tflite": ADD_ONE, "MANIFEST": b"{}"}, "it has no metadata/MANIFEST"),
    ({MANIFEST: b""}, "is not JSON"),
    ({MANIFEST: b'{"models": ["a"] "b"}'}, "goes wrong at byte 17"),
    ({MANIFEST: b"[" * 100_000}, "is not JSON"),
    ({MANIFEST: b"[]"}, "does not hold a JSON object"),
    ({MANIFEST: b" " * (2**20 + 1)}, "past the limit of 1048576"),
    (contents(), "names no model"),
    (contents(models="a"), '"models" is not a list'),
    (contents(models=[1]), "no string"),
    (contents(models=["a"] * 257), "limit of 256"),
    (contents(models=["gone.tflite"]), 'lacks its model "gone.tflite"'),
    (contents(ADD_ONE, **{"major-version": "2"}), "major version 2"),
    (contents(b"npu code", **{"model-types": ["tvn"]}), "model0.bin: a tvn model .* TRIX"),
    (contents(models=["a.TVN"]) | {"a.TVN": b"npu code"}, "a tvn model"),
    (contents(b"other code", **{"model-types": ["onnx"]}), 'type "onnx"'),
    (contents(b""), "model0.bin: not a .tflite or .circle model"),
    (contents(ADD_ONE[:40]), "model0.bin: "),
    (contents(ADD_ONE, configs=["a"]) | {"metadata/a": b"#" * 65537}, "past the limit of 65536"),
    (contents(ADD_ONE, DOUBLE), 'needs "pkg-outputs"'),
    (chain_with(pkg_inputs=["0:0"]), "model:subgraph:position"),
    (chain_with(pkg_inputs=["0:0:-1"]), "model:subgraph:position"),
    (chain_with(pkg_inputs=["2:0:0"]), "past the 2 listed"),
    (chain_with(pkg_inputs=["0:1:0"]), "subgraph other than 0"),
    (chain_with(pkg_inputs=["0:0:" + "9" * 30]), "which has only 1"),
    (chain_with(pkg_inputs=[]), "nothing to input 0 of model 0"),
    (chain_with(pkg_inputs=["0:0:0", "1:0:0"]), "input 0 of model 1 twice"),
    (chain_with(model_connect=[7]), 'lacks the string "from"'),
    (chain_with(model_connect=[{"from": "1:0:0", "to": ["0:0:0"]}]), "from model 1 to model 0"),
    (chain_with(model_connect=[{"from": "0:0:0", "to": "1:0:0"}]), '"to" is not a list'),
    (contents(ADD_ONE, passing_on("int32"), **CHAIN), "float32 output of model 0 to a.* int32 input"),
]


@pytest.mark.parametrize(("files", "message"), INVALID, ids=[message for _, message in INVALID])
def test_invalid_package(pack, files, message):
    refused(pack(files), message)


def test_paths_that_leave_the_package(pack, tmp_path):
    outside = tmp_path / "outside.tflite"
    outside.write_bytes(ADD_ONE)
    for path in (str(outside), f"../{tmp_path.name}/outside.tflite", "a/../../outside.tflite", "..\\outside.tflite"):
        refused(pack(contents(models=[path])), "leaves the package")
    for path in (str(outside), "../../outside.tflite"):
        refused(pack(contents(ADD_ONE, configs=[path])), "leaves the package")


@pytest.mark.parametrize("linked", ["model0.bin", "metadata", MANIFEST, "custom_op"])
def test_links_that_leave_a_folder(tmp_path, linked):
    root = as_folder(contents(ADD_ONE) | {"custom_op/notes": b""}, tmp_path / "net")
    outside = (root / linked).rename(tmp_path / "net-outside")  # It shares the package's name as a prefix.
    (root / linked).symlink_to(outside)
    refused(root, "leaves the package through a symbolic link")


def test_links_inside_a_folder_and_to_it(tmp_path):
    root = as_folder(contents(models=["current"]) | {"v2/a.tflite": ADD_ONE}, tmp_path / "net")
    (root / "current").symlink_to("v2/a.tflite")
    (tmp_path / "alias").symlink_to(root)
    check(tmp_path / "alias", [X], X + 1)


def test_a_pipe_for_a_model_does_not_hang(tmp_path):
    os.mkfifo(as_folder(contents(models=["pipe"]), tmp_path) / "pipe")
    refused(tmp_path, "pipe: not a regular file")


def test_link_in_an_archive():
    link = zipfile.ZipInfo("link")
    link.create_system, link.external_attr = 3, (stat.S_IFLNK | 0o777) << 16
    refused(as_zip(contents(models=["link"]) | {link: b"../outside.tflite"}), "symbolic link")


def test_archive_of_two_packages():
    files = {f"{top}/{name}": data for top in "ab" for name, data in contents(ADD_ONE).items()}
    refused(as_zip(files), "several packages")


def with_declared_size(archive, size):
    """Changes the unpacked size of the first entry in the central directory."""
    at = archive.index(b"PK\1\2") + 24
    return archive[:at] + struct.pack("<I", size) + archive[at + 4 :]


def test_limit_on_the_unpacked_size():
    refused(with_declared_size(as_zip(contents(ADD_ONE)), 2**32 - 2), "limit of 4 GiB")


def test_damaged_archives():
    archive = as_zip(contents(ADD_ONE), compression=zipfile.ZIP_STORED)
    refused(archive[:-30], "cut or corrupt")
    refused(archive.replace(b"serve", b"serv_"), "model0.bin: it is corrupt in the archive: CRC")
    for change in (-1, 1):
        refused(with_declared_size(as_zip(contents(ADD_ONE)), len(ADD_ONE) + change), "corrupt in the archive")


LIBRARY = """
#include <satu/satu.h>
#include <stdio.h>

__attribute__((constructor)) static void loaded(void) { fclose(fopen(MARKER, "w")); }

static satu_status run(void *context, const satu_custom_call *call, satu_error *error) {
  const float *in = satu_tensor_data(call->inputs[0]);
  float *out = satu_tensor_data(call->outputs[0]);
  for (int64_t i = 0; i < satu_tensor_elements(call->inputs[0]); i++) out[i] = in[i] * FACTOR;
  return SATU_OK;
}

const satu_custom_op *const *ENTRY(void) {
  static const satu_custom_op op = {.size = sizeof op, .name = NAME, .run = run};
  static const satu_custom_op *const list[] = {&op, NULL};
  return list;
}
"""


def library(folder, name, factor, entry="satu_custom_ops"):
    """A library with one operator that multiplies. Loading it creates the file "loaded" in the folder."""
    defines = [f'-DNAME="{name}"', f"-DFACTOR={factor}", f"-DENTRY={entry}", f'-DMARKER="{folder / "loaded"}"']
    include, built = Path(__file__).parents[1] / "include", folder / "built.so"
    command = ["cc", "-shared", "-fPIC", f"-I{include}", *defines, "-x", "c", "-", "-o", built]
    subprocess.run(command, input=LIBRARY, text=True, check=True)
    return built.read_bytes()


def using(*names):
    model = Model()
    value = model.input([3])
    for name in names:
        value = model.op(name, [value], Tensor([3]), custom=b"")
    return model.output(value).build()


def test_native_code_loads_only_when_allowed(pack, tmp_path):
    libraries = {f"custom_op/lib{name}.so": library(tmp_path, name, factor) for name, factor in [("A", 2), ("B", 5)]}
    package = pack(contents(using("A", "B")) | libraries | {"custom_op/libA.a": b"", "custom_op/._libA.so": b"x"})
    refused(package, "only when native code is allowed")
    check(pack(contents(ADD_ONE) | libraries), [X], X + 1)
    assert not (tmp_path / "loaded").exists()
    check(package, [X], X * 10, allow_native_code=True)
    assert (tmp_path / "loaded").exists()


def test_two_packages_keep_their_own_libraries(pack, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    packages = [pack(contents(using("A")) | {"custom_op/a.so": library(tmp_path, "A", factor)}) for factor in (2, 3)]
    sessions = [satu.load(package, allow_native_code=True).session() for package in packages]
    assert [session.run(X)[0][0] for session in sessions] == [2, 3]
    assert not list(tmp_path.glob("satu-*"))


def test_unusable_libraries(pack, tmp_path):
    for data, message in [(b"text", "cannot load it"), (library(tmp_path, "A", 1, "other"), "it does not export")]:
        refused(
            pack(contents(ADD_ONE) | {"custom_op/a.so": data}), f"custom_op/a.so: {message}", allow_native_code=True
        )
