"""Tokenizers against the `tokenizers` and `sentencepiece` libraries, on small ones that are trained here."""

import base64
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import sentencepiece
import tokenizers
from sentencepiece import sentencepiece_model_pb2
from tokenizers import AddedToken, Regex, models, normalizers, pre_tokenizers, processors, trainers

import satu
import texts
from command import refusal, satu_command, satu_json


def opened(peer):
    return satu.Tokenizer(peer.to_str().encode())


def check(peer, ours=None, count=150, decoding=True, without=""):
    ours = ours or opened(peer)
    added = [token.content for token in peer.get_added_tokens_decoder().values()]
    for text in texts.seeded_texts(count, extra=added[:4] + added[-4:]):
        text = text.replace(without, "")
        ids = peer.encode(text).ids
        assert ours.encode(text) == ids, ascii(text)
        assert ours.encode(text, bare=True) == peer.encode(text, add_special_tokens=False).ids, ascii(text)
        assert not decoding or ours.decode(ids) == peer.decode(ids), ascii(text)


def check_sentencepiece(model, ours, count=300):
    peer = sentencepiece.SentencePieceProcessor(model_proto=model)
    samples = texts.seeded_texts(count, extra=["<tag>"])
    for text in [*samples, " ".join(samples[:300] * 10)]:
        ids = peer.encode(text)
        assert ours.encode(text, bare=True) == ids, ascii(text)
        if peer.unk_id() not in ids:
            assert ours.decode(ids).lstrip(" ") == peer.decode(ids).lstrip(" "), ascii(text)


def copy(peer):
    return tokenizers.Tokenizer.from_str(peer.to_str())


@pytest.fixture(scope="module")
def gpt2():
    return texts.byte_level()


@pytest.fixture(scope="module")
def llama():
    return texts.llama_style()


@pytest.fixture(scope="module")
def bert():
    return texts.bert_style()


@pytest.fixture(scope="module")
def unsplit():
    """Its merges cross every border, so any other cut into words gives other ids."""
    return texts.byte_level(pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False))


@pytest.fixture(scope="module")
def normalizing_model():
    return texts.sentencepiece_model()


def test_models(gpt2, llama, bert):
    for peer in gpt2, llama, bert, texts.byte_level(ignore_merges=True), texts.bert_style(lowercase=False):
        check(peer)


@pytest.mark.parametrize("scheme", ["always", "first", "never"])
def test_unigram(scheme):
    check(texts.unigram(prepend_scheme=scheme, split=scheme != "first"))


@pytest.mark.parametrize("settings", [{}, {"unk_token": "<unk>"}, {"unk_token": "<unk>", "fuse_unk": True}], ids=str)
@pytest.mark.parametrize("suffix", [{}, {"end_of_word_suffix": "</w>"}], ids=str)
def test_unknown_characters_and_word_ends(settings, suffix):
    trainer = trainers.BpeTrainer(vocab_size=300, special_tokens=["<unk>"], limit_alphabet=60, **suffix)
    check(texts.trained(models.BPE(**settings, **suffix), trainer, pre_tokenizer=pre_tokenizers.WhitespaceSplit()))


NORMALIZERS = [
    *(getattr(normalizers, name)() for name in ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "Strip", "Nmt"]),
    normalizers.StripAccents(),
    normalizers.Strip(left=False),
    normalizers.Replace(Regex(" {2,}"), " "),
    normalizers.Replace("...", "$1"),
    normalizers.BertNormalizer(),
    normalizers.BertNormalizer(clean_text=False, handle_chinese_chars=False, strip_accents=True, lowercase=False),
]


@pytest.mark.parametrize("normalizer", NORMALIZERS, ids=lambda step: str(step)[:40])
def test_normalizers(gpt2, normalizer):
    peer = copy(gpt2)
    peer.normalizer = normalizer
    check(peer)


def test_precompiled_normalizer(gpt2, normalizing_model):
    peer = copy(gpt2)
    model = sentencepiece_model_pb2.ModelProto.FromString(normalizing_model)
    peer.normalizer = normalizers.Precompiled(model.normalizer_spec.precompiled_charsmap)
    check(peer, count=500)


BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
SPLITTERS = [
    *(pre_tokenizers.Split(Regex(r"[a\s]"), way, invert) for way in BEHAVIORS for invert in (False, True)),
    pre_tokenizers.Split(Regex(r" ?[^(\s|[.,!?…。])]+"), "isolated"),
    pre_tokenizers.Split(Regex(r"(?=(\d{3})+(?!\d))"), "isolated"),
    pre_tokenizers.Split(Regex(r"\s+$|[\u4e00-\u9fa5]+"), "isolated"),
    pre_tokenizers.Split(".", "isolated"),
    pre_tokenizers.Digits(individual_digits=True),
    pre_tokenizers.Digits(individual_digits=False),
    pre_tokenizers.Punctuation("contiguous"),
    pre_tokenizers.BertPreTokenizer(),
    pre_tokenizers.WhitespaceSplit(),
    pre_tokenizers.Whitespace(),
    pre_tokenizers.CharDelimiterSplit("a"),
    pre_tokenizers.Metaspace(prepend_scheme="first"),
]


@pytest.mark.parametrize("splitter", SPLITTERS, ids=lambda step: str(step)[:80])
def test_pre_tokenizers(unsplit, splitter):
    """The prefix space shows where each word starts."""
    peer = copy(unsplit)
    peer.pre_tokenizer = pre_tokenizers.Sequence([splitter, pre_tokenizers.ByteLevel(use_regex=False)])
    check(peer)


@pytest.mark.parametrize("flag", ["single_word", "lstrip", "rstrip", "normalized", "special"])
def test_added_tokens(gpt2, llama, bert, flag):
    for peer in map(copy, (gpt2, llama, bert)):
        peer.add_tokens([AddedToken(text, **{"normalized": False, flag: True}) for text in ["Fox", "Foxes", "<x>"]])
        check(peer, decoding=flag != "normalized")


def test_post_processors_in_sequence(gpt2):
    peer = copy(gpt2)
    template = processors.TemplateProcessing(single="<s> <s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 1)])
    peer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    check(peer, count=10)
    peer.post_processor = processors.RobertaProcessing(("</s>", 1), ("<s>", 0))
    check(peer, count=10)


def test_json_as_people_save_it(gpt2):
    description = json.loads(gpt2.to_str())
    old = {
        **description,
        "model": {**description["model"], "merges": list(map(" ".join, description["model"]["merges"]))},
    }
    del old["model"]["type"]
    for text in (
        json.dumps(description, sort_keys=True),
        json.dumps(old),
        "\ufeff" + json.dumps(description, indent="\t", ensure_ascii=False).replace("\n", "\r\n"),
    ):
        check(gpt2, satu.Tokenizer(text.encode()), count=20)


def test_escapes_in_pieces():
    vocabulary = {"a": 0, "\0": 1, "a\0": 2, "😀": 3, '"\\\n': 7}
    model = {"type": "BPE", "vocab": vocabulary, "merges": [["a", "\0"]]}
    ours = satu.Tokenizer(json.dumps({"model": model, "decoder": {"type": "Fuse"}}).encode())
    assert ours.encode("a\0\0😀a") == [2, 1, 3, 0]
    assert ours.decode([2, 5, 7]) == 'a\0"\\\n'
    assert (len(ours), ours.find("😀"), ours.find("b"), ours.piece(5), ours.piece(8)) == (8, 3, None, None, None)


def test_truncation_and_padding_are_not_applied(bert):
    peer = copy(bert)
    peer.enable_truncation(4)
    peer.enable_padding(length=64)
    check(bert, opened(peer), count=20)


SENTENCEPIECE = [
    {"model_type": "bpe"},
    {
        "model_type": "bpe",
        "byte_fallback": True,
        "normalization_rule_name": "identity",
        "remove_extra_whitespaces": False,
    },
    {"byte_fallback": True, "add_dummy_prefix": False, "user_defined_symbols": ["<tag>"]},
    {"model_type": "bpe", "split_by_whitespace": False, "user_defined_symbols": ["<tag>"]},
]


@pytest.mark.parametrize("settings", [{}, *SENTENCEPIECE], ids=str)
def test_sentencepiece(settings):
    model = texts.sentencepiece_model(**settings)
    check_sentencepiece(model, satu.Tokenizer(model))


def sentencepiece_keys(model):
    proto = sentencepiece_model_pb2.ModelProto.FromString(model)
    keys = {"tokens": [p.piece for p in proto.pieces], "scores": [p.score for p in proto.pieces]}
    keys |= {"token_type": [p.type for p in proto.pieces], "unknown_token_id": 0, "eos_token_id": 2}
    charsmap = proto.normalizer_spec.precompiled_charsmap
    return keys | ({"precompiled_charsmap": charsmap, "remove_extra_whitespaces": True} if charsmap else {})


def test_gguf_from_sentencepiece(tmp_path, normalizing_model):
    model = texts.sentencepiece_model(**SENTENCEPIECE[1])
    ours = satu.Tokenizer(texts.write_gguf_vocabulary(tmp_path / "a.gguf", model="llama", **sentencepiece_keys(model)))
    check_sentencepiece(model, ours)
    assert ours.encode("") == [1]
    path = texts.write_gguf_vocabulary(tmp_path / "b.gguf", model="t5", **sentencepiece_keys(normalizing_model))
    ours = satu.Tokenizer(path.read_bytes())
    peer = sentencepiece.SentencePieceProcessor(model_proto=normalizing_model)
    for text in texts.seeded_texts(200):
        assert ours.encode(text) == [*peer.encode(text), 2], ascii(text)


def test_gguf_from_tokenizers(tmp_path, gpt2, bert):
    peer = copy(gpt2)
    peer.add_tokens(["<think>"])
    path = texts.write_gguf_vocabulary(tmp_path / "a.gguf", model="gpt2", pre="gpt-2", **texts.gguf_keys(peer))
    check(peer, satu.Tokenizer(path))
    for peer in bert, texts.bert_style(lowercase=False):
        keys = texts.gguf_keys(peer) | {"unknown_token_id": 0, "bos_token_id": 2, "seperator_token_id": 3}
        keys["tokens"][4:] = [token[2:] if token.startswith("##") else "▁" + token for token in keys["tokens"][4:]]
        path = texts.write_gguf_vocabulary(tmp_path / "b.gguf", model="bert", **keys)
        check(peer, satu.Tokenizer(path), without="▁")  # GGUF cannot tell that from the start of a word.


def test_phi3_tokens_take_the_space_after_them(tmp_path):
    keys = {"model": "llama", "tokens": ["<unk>", "<s>", "<|user|>", "▁", "a", "\n"], "token_type": [2, 3, 3, 1, 1, 1]}
    for architecture, ids in ("phi3", [1, 2, 3, 4]), ("llama", [1, 2, 3, 5, 4]):
        path = texts.write_gguf_vocabulary(tmp_path / "a.gguf", architecture, **keys)
        assert satu.Tokenizer(path).encode("<|user|>\na") == ids


def test_plain_text_never_gives_a_special_token(gpt2, llama, bert):
    for peer in gpt2, llama, bert, texts.unigram():
        ours, unknown = opened(peer), {peer.token_to_id("<unk>"), peer.token_to_id("[UNK]")}
        for token in peer.get_added_tokens_decoder().keys() - unknown:
            text = f"a{ours.piece(token)} b"
            assert token in ours.encode(text, bare=True) and ours.is_special(token)
            assert token not in ours.encode(text, bare=True, plain=True)
    assert opened(llama).decode(opened(llama).encode("a</s> b", plain=True)) == "a</s> b"


def test_bytes_that_are_not_utf8(gpt2, llama, rng):
    alphabet = list(b"a \x80\x9f\xa0\xbf\xc0\xc2\xe0\xe2\xed\xf0\xf4\x90\x8f\xff")
    byte_level, fallback = opened(gpt2), opened(llama)
    for _ in range(500):
        data = bytes(rng.choice(alphabet, rng.integers(8)).tolist())
        text = data.decode(errors="replace")
        assert byte_level.encode(data) == gpt2.encode(text).ids
        assert fallback.decode([fallback.find(f"<0x{byte:02X}>") for byte in data], continues=True) == text


def test_streaming(llama):
    ours = opened(llama)
    face = [ours.find(f"<0x{byte:02X}>") for byte in "😀".encode()]
    assert list(ours.stream([*face[:2], 2, len(ours), *face[2:], face[0]])) == ["😀", "\ufffd"]
    assert ours.decode(ours.encode("the")) == "the"
    assert ours.decode(ours.encode("the"), continues=True) == " the"
    with pytest.raises(satu.Error, match="-2 is no token id"):
        ours.decode([-2])


@pytest.mark.parametrize("unit", ["a", " ", "\u0307\u0323", "<s", "你"])
def test_long_runs(gpt2, llama, unit):
    """In quadratic time these would not end."""
    text, composing = "x" + unit * 300_000 + "y", copy(gpt2)
    composing.normalizer = normalizers.NFC()
    for peer in gpt2, llama:
        ours = opened(peer)
        assert ours.decode(ours.encode(text)) == text
    ours = opened(composing)
    assert ours.decode(ours.encode(text)) == composing.normalizer.normalize_str(text)


def test_threads_share_a_tokenizer(gpt2):
    ours, samples = opened(gpt2), [text * 20 for text in texts.seeded_texts(100)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ours.encode, samples)) == [gpt2.encode(text).ids for text in samples]


def described(**parts):
    model = {"type": "BPE", "vocab": {"a": 0, "b": 1}, "merges": [], **parts.pop("model", {})}
    return json.dumps({"model": model, **parts}).encode()


def split_at(regex):
    return {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated"}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (described(normalizer={"type": "ByteLevel"}), 'lacks the normalizer "ByteLevel"'),
        (described(pre_tokenizer={"type": "UnicodeScripts"}), 'lacks the pre-tokenizer "UnicodeScripts"'),
        (described(post_processor={"type": "New"}), 'lacks the post-processor "New"'),
        (described(decoder={"type": "CTC"}), 'lacks the decoder "CTC"'),
        (described(model={"type": "WordLevel"}), 'lacks the tokenizer model "WordLevel"'),
        (described(model={"merges": ["a b"]}), 'the merge of "a" and "b" gives no token'),
        (described(model={"vocab": {"a": 0, "b": 0}}), "two tokens have the id 0"),
        (described(model={"vocab": {"a": 1 << 22}}), "limit of 4194304"),
        (described(model={"vocab": {}}), "vocabulary is empty"),
        (described(pre_tokenizer=split_at("(")), 'the pattern "(": missing closing parenthesis'),
        (described(pre_tokenizer=split_at("[a&&b]")), "lacks intersections"),
        (described(normalizer={"type": "Sequence", "normalizers": [{"type": "NFC"}] * 33}), "limit of 32 steps"),
        (described(added_tokens=[{"id": 2, "content": "c" * 1025}]), "the limit is 1024"),
        (
            described(normalizer={"type": "Precompiled", "precompiled_charsmap": base64.b64encode(b"abcdef").decode()}),
            "precompiled_charsmap is cut or corrupt",
        ),
        (described()[:30], "its JSON is cut"),
        (b'{"model_type": "llama"}', "no tokenizer.json"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"", "no tokenizer.json, SentencePiece model or GGUF"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(data, message):
    with pytest.raises(satu.Error, match=re.escape(message)):
        satu.Tokenizer(data)


def test_refusals_of_other_formats(tmp_path, gpt2, normalizing_model):
    for keys, message in [
        ({"model": "gpt2", "pre": "chameleon"}, 'lacks the splitting rule "chameleon"'),
        ({"model": "gpt2"}, "names no splitting rule"),
        ({"model": "rwkv"}, 'lacks the tokenizer "rwkv"'),
        ({"model": "llama", "scores": [0.0]}, "scores has 1 entries for 500 tokens"),
        ({"model": "llama", "bos_token_id": 500}, "start or end token"),
        ({}, "has no tokenizer"),
    ]:
        with pytest.raises(satu.Error, match=message):
            satu.Tokenizer(texts.write_gguf_vocabulary(tmp_path / "a.gguf", **texts.gguf_keys(gpt2), **keys))
    for size in range(20, 60):
        with pytest.raises(satu.Error, match="SentencePiece model is cut"):
            satu.Tokenizer(normalizing_model[:size])


def test_limits_on_work():
    grow = {"type": "Replace", "pattern": {"String": "a"}, "content": "a" * 10}
    with pytest.raises(satu.Error, match="more than 32 times as long"):
        satu.Tokenizer(described(normalizer={"type": "Sequence", "normalizers": [grow] * 20})).encode("a")
    with pytest.raises(satu.Error, match="too many steps"):
        satu.Tokenizer(described(pre_tokenizer=split_at("(a|aa)+$"))).encode("a" * 100 + "b")


def test_finding_the_file(tmp_path, gpt2, normalizing_model):
    model, ids = tmp_path / "model.tflite", gpt2.encode("the cat").ids
    model.write_bytes(b"\x1c\0\0\0TFL3")
    assert "no tokenizer.json lies beside it" in refusal("tokenize", model, "a")
    assert "the folder has no tokenizer.json" in refusal("tokenize", tmp_path, "a")
    texts.write_gguf_vocabulary(tmp_path / "a.gguf", model="gpt2", pre="gpt-2", **texts.gguf_keys(gpt2))
    assert satu_json("tokenize", tmp_path, "the cat") == {"tokens": ids}
    (tmp_path / "b.gguf").write_bytes(b"")
    assert "2 GGUF models" in refusal("tokenize", tmp_path, "a")
    (tmp_path / "tokenizer.model").write_bytes(normalizing_model)
    assert satu.Tokenizer(tmp_path).piece(0) == "<unk>"
    (tmp_path / "tokenizer.json").write_bytes(gpt2.to_str().encode())
    for path in model, tmp_path, tmp_path / "tokenizer.json":
        assert satu_json("tokenize", path, "the cat") == {"tokens": ids}
    assert satu.Tokenizer(tmp_path / "tokenizer.model").piece(0) == "<unk>"
    assert "b.gguf: it is no tokenizer.json" in refusal("tokenize", tmp_path / "b.gguf", "a")


def test_the_command_escapes_control_codes(tmp_path):
    piece = "\x1b[2J\n\\\x9b▁"
    (tmp_path / "tokenizer.json").write_bytes(described(added_tokens=[{"id": 2, "content": piece}]))
    assert (
        satu_command("tokenize", tmp_path, "b" + piece).stdout
        == "      1  b\n      2  \\x1b[2J\\n\\\\\\x9b▁\n2 tokens\n"
    )
