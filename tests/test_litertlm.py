"""LiteRT-LM containers, and what they and MediaPipe's bundles say of a language model."""

import re
import struct

import jinja2
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import satu
from builder import Model, Tensor, constant
from command import custom_model, identity_model, satu_json, sum_and_difference_model
from litert_models import (
    JSON,
    METADATA,
    MODEL,
    PIECES,
    WEIGHTS,
    Language,
    container,
    field,
    packed_json,
    task,
    token_ids,
)
from litert_probe import RefusedError, describe

TEXT = (MODEL, identity_model([2]), "prefill_decode")
SETTINGS = field(1, token_ids(2)) + field(2, token_ids(1)) + field(2, token_ids(7, 8)) + field(2, field(2, "</s>"))
SETTINGS += field(2, field(1, field(1, 106))) + field(4, field(2, 40), field(3, 0.5), field(4, 0.75)) + field(5, 1280)
X = np.array([1, 2], np.float32)


def facts(tmp_path, data):
    (tmp_path / "model").write_bytes(data)
    return describe(tmp_path / "model")


def test_models_become_signatures_with_the_text_model_first(tmp_path):
    data = Language(embedder=True).container()
    (tmp_path / "m.litertlm").write_bytes(data)
    report = satu_json("inspect", tmp_path / "m.litertlm")
    names = [*(f"prefill_decode:{name}" for name in ("prefill_4", "prefill_32", "decode")), "embedder:decode_embedder"]
    assert (report["format"], [signature["name"] for signature in report["signatures"]]) == ("litertlm", names)
    session = satu.load(data).session()
    session.select(names[3])
    np.testing.assert_array_equal(session.run(np.int32([[3]]))[0].ravel(), Language().table[3])


def test_what_cannot_run_does_not_block_the_text_model():
    others = (MODEL, custom_model("Unknown"), "vision_encoder"), (MODEL, b"for an NPU", "aux"), (200, b"later")
    session = satu.load(container(*others, TEXT, (METADATA, b"\xff"))).session()
    np.testing.assert_array_equal(session.run(X)[0], X)
    with pytest.raises(satu.Error, match="Unknown"):
        session.select("vision_encoder")
        session.invoke()


def test_the_configuration_has_the_single_stop_ids():
    model = satu.load(container(TEXT, (METADATA, SETTINGS)))
    assert [model.config(key) for key in ("STOP_TOKENS", "MAX_TOKENS", "SLIDING_WINDOW")] == ["1,106", "1280", None]


def with_separate_weights(matrix, gap, packing="unpacked"):
    """A model of two layers and its weights, which have `gap` bytes before each matrix."""
    model, weights = Model(), bytearray()
    x = model.input([1, len(matrix)])
    for scale in (1, 2):
        x = model.op("FULLY_CONNECTED", [x, constant(matrix * scale), None], Tensor(x.shape))

    def move_out(root):
        root.externalBufferGroups, root.externalBuffers = [schema.ExternalBufferGroupT("tflite_weights")], []
        for tensor in (tensor for tensor in root.subgraphs[0].tensors if tensor.buffer):
            data, root.buffers[tensor.buffer].data = root.buffers[tensor.buffer].data.tobytes(), None
            tensor.externalBuffer = 1 << 31 | 9 - tensor.buffer
            root.externalBuffers.append(
                schema.ExternalBufferT(tensor.externalBuffer, 0, len(weights) + gap, len(data), packing)
            )
            weights.extend(bytes(gap) + data)

    return (MODEL, model.output(x).build(edit=move_out), "prefill_decode"), (WEIGHTS, weights, "prefill_decode")


@pytest.mark.parametrize(("size", "gap", "order"), [(3, 0, 1), (3, 1, -1), (600, 64, 1), (600, 64, -1)])
def test_separate_weights(tmp_path, rng, size, gap, order):
    """The larger files are paged, and watching reads their weights again."""
    matrix, x = np.float32(rng.integers(-2, 3, [size, size])), np.float32(rng.integers(-2, 3, [1, size]))
    (tmp_path / "m").write_bytes(container(*with_separate_weights(matrix, gap)[::order]))
    session = satu.load(tmp_path / "m").session()
    np.testing.assert_array_equal(session.run(x)[0], 2 * x @ matrix.T @ matrix.T)
    with session.watch(all=True) as watch:
        session.run(x)
    np.testing.assert_array_equal(watch["t2"], x @ matrix.T)


def test_separate_weights_that_do_not_serve():
    model, weights = with_separate_weights(np.eye(3, dtype=np.float32), 0)
    for sections, message in [
        ([model], "data in another file"),
        ([model, (WEIGHTS, weights[1], "embedder")], "data in another file"),
        ([model, (WEIGHTS, weights[1][:-1])], "lie outside the 71 of the separate weights"),
        (with_separate_weights(np.eye(3, dtype=np.float32), 0, "tiled"), "packed for a device"),
    ]:
        with pytest.raises(satu.Error, match=message):
            satu.load(container(*sections))


BAD_HEADERS = {
    "has only 20 bytes": container(TEXT)[:20],
    "has 40 bytes, and its header ends at": container(TEXT)[:40],
    "section 0: the file is cut": container(TEXT)[:-1],
    "version 2, but satu reads only version 1": container(TEXT, version=2),
    "sections 0 and 1 overlap": container(TEXT, TEXT, places={1: (900, 910)}),
    "257 sections, past the limit of 256": container(*[(1, b"")] * 257),
    "model_type is past the limit": container((MODEL, b"", "x" * 200), *[(1, b"")] * 3),
    "header is corrupt": container(TEXT)[:32] + b"\xff" * 4 + container(TEXT)[36:],
    "past the limit of 1048576": container(TEXT)[:24] + struct.pack("<Q", 2 << 20) + bytes(2 << 20),
}


@pytest.mark.parametrize("message", BAD_HEADERS)
def test_bad_headers(tmp_path, message):
    with pytest.raises(satu.Error, match=message):
        satu.load(BAD_HEADERS[message])
    with pytest.raises(RefusedError, match=message):
        facts(tmp_path, BAD_HEADERS[message])


def test_bad_models():
    for sections, message in [
        ([(PIECES, b"x")], "holds no .tflite model"),
        ([TEXT, TEXT], "two models of the type prefill_decode"),
        ([(MODEL, sum_and_difference_model()[:200])], "prefill_decode: .*cut or corrupt"),
    ]:
        with pytest.raises(satu.Error, match=message):
            satu.load(container(*sections))


def test_facts(tmp_path):
    tokenizers = (PIECES, b"of speech", "text_encoder"), (JSON, packed_json(b'{"model": {}}'))
    assert facts(tmp_path, container(TEXT, (METADATA, SETTINGS + field(7, "{{ 1 }}")), *tokenizers)) == {
        **{"tokenizer": b'{"model": {}}', "is_json": True, "bytes_as_characters": False, "template": b"{{ 1 }}"},
        **{"start_id": 2, "start_text": None, "stop_ids": [[1], [7, 8], [106]], "stop_texts": [b"</s>"]},
        **{"max_tokens": 1280, "top_k": 40, "top_p": 0.5, "temperature": 0.75},
    }
    found = facts(
        tmp_path, container((PIECES, b"pieces"), (METADATA, field(1, field(2, "<s>")) + field(4, field(1, 3))))
    )
    assert {key: value for key, value in found.items() if value} == {
        "tokenizer": b"pieces",
        "start_id": -1,
        "start_text": b"<s>",
        "top_k": 1,
    }
    assert {key: value for key, value in facts(tmp_path, container(TEXT)).items() if value} == {"start_id": -1}


def render(template, *roles):
    messages = [{"role": role, "content": role.upper()} for role in roles]
    return jinja2.Template(template.decode()).render(messages=messages, add_generation_prompt=True)


def test_affixes_stay_text(tmp_path):
    odd = "\"}}{{ 1/0 }}{% x %}\\n\\\r\n'@é{#"
    roles = field(3, field(1, field(1, odd), field(2, "</u>\n")), field(2, field(1, "<m>"), field(2, "</m>")))
    template = facts(tmp_path, container((METADATA, roles)))["template"]
    assert render(template, "system", "user", "assistant") == f"{odd}SYSTEM</u>\n{odd}USER</u>\n<m>ASSISTANT</m><m>"
    template = facts(tmp_path, container((METADATA, roles + field(3, field(3, field(1, "<s>"))))))["template"]
    assert render(template, "system") == "<s>SYSTEM<m>"


def test_facts_of_a_bundle(tmp_path):
    settings = field(6, "<s>") + field(5, "</s>") + field(5, "<end>") + field(7, b"\1")
    one_role = field(8, field(1, "Hello. "), field(2, "<u>"), field(3, "<m>"))
    found = facts(
        tmp_path, task(TF_LITE_PREFILL_DECODE=TEXT[1], TOKENIZER_MODEL=b"pieces", METADATA=settings + one_role)
    )
    assert (found["tokenizer"], found["start_text"], found["stop_texts"]) == (b"pieces", b"<s>", [b"</s>", b"<end>"])
    assert found["bytes_as_characters"]
    assert render(found["template"], "user") == "Hello. <u>USER<m>"
    roles = field(17, field(1, field(2, "<u>"), field(3, "</u>")), field(2, field(2, "<m>"), field(3, "</m>")))
    found = facts(tmp_path, task(METADATA=field(4, 2) + roles))
    assert (found["start_id"], render(found["template"], "user", "assistant")) == (2, "<u>USER</u><m>ASSISTANT</m><m>")


BAD_FACTS = {
    "metadata: it is no valid protocol buffer": container((METADATA, field(2, b"\x0a\x05"))),
    "a token has a negative id": container((METADATA, field(2, token_ids(-1)))),
    "has a NUL character": container((METADATA, field(7, "a\0b"))),
    "past the limit of 4096 stop tokens": container((METADATA, field(2, token_ids(*range(5000))))),
    "metadata has 5242880 bytes, past the limit": container((METADATA, bytes(5 << 20))),
    "tokenizer.json has 1099511627776 bytes, past the limit": container((JSON, struct.pack("<Q", 1 << 40))),
    "does not inflate to the stated 200000000": container((JSON, struct.pack("<Q", 200_000_000) + b"x")),
    "does not inflate to the stated 2 ": container((JSON, packed_json(b"{}")[:-2])),
    "does not inflate to the stated 3 ": container((JSON, b"\3" + packed_json(b"{}")[1:])),
    "not a LiteRT-LM file or a .task bundle": TEXT[1],
    "zip archive is cut or corrupt": task(METADATA=b"")[:-9],
}


@pytest.mark.parametrize("message", BAD_FACTS)
def test_bad_facts(tmp_path, message):
    with pytest.raises(RefusedError, match=re.escape(message)):
        facts(tmp_path, BAD_FACTS[message])
