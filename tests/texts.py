"""Seeded Unicode text, and small tokenizers of every kind that are trained on it."""

import functools
import io
import json
import random
import unicodedata

import gguf
import sentencepiece
import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors, trainers

WORDS = """the The THE cat's I'LL don't we've quick brown foxes unbelievable camelCase snake_case x=y+1; 7 42 1234567
3.14 ... !? (a) "q" -- $5 #tag a/b café cafe\u0301 Ångström İstanbul ΟΔΟΣ straße naïve привет мир 你好 世界
こんにちは ｶﾞ 한국어 \u1112\u1161\u11ab مرحبا שלום नमस्ते สวัสดี ﬁ ½ ² Ⅷ １２ Ａ ™ …
— “x” 😀 👩‍👩‍👧 🇫🇷 ❤️ ▁ ▁a a\u0323\u0307 a\u0307\u0323 aaaaaaa ====="""  # noqa: RUF001
SPACES = [" "] * 12 + ["", "", "  ", "    ", "\n", "\n\n", "\r\n", "\t", " \n ", "\xa0", "\u3000", "\u2028", "\x85"]
ODD = "\0\x01\x04\x0b\x1c\x7f\xad\u180e\u200b\u200d\ufeff\ufffd\ue000"


@functools.cache
def settled_characters():
    """Those whose properties have not changed since Unicode 3.2. Libraries carry tables of different ages."""
    old, new = unicodedata.ucd_3_2_0, unicodedata
    return [
        c
        for c in map(chr, [*range(0x3500), *range(0xF900, 0x10500), *range(0x1D100, 0x1D800), 0x20000, 0x2F800])
        if old.category(c) == new.category(c) != "Cn" and old.normalize("NFKC", c) == new.normalize("NFKC", c)
    ]


def seeded_texts(count, seed=0, extra=()):
    """`extra` are more words, such as a tokenizer's added tokens."""
    rng, words = random.Random(seed), WORDS.split()

    def word():
        kind = rng.random()
        if kind < 0.15:
            start = rng.randrange(len(settled_characters()) - 40)
            return "".join(rng.choices(settled_characters()[start : start + 40], k=rng.randint(1, 4)))
        return rng.choice(ODD if kind < 0.2 else extra if kind < 0.3 and extra else words)

    def text():
        parts = [part for _ in range(rng.randint(1, 12)) for part in (rng.choice(SPACES), word())]
        return "".join(parts[rng.randint(0, 1) :]) + rng.choice(["", "", *SPACES[-12:]])

    return ["", " ", "  ", "\n", "a" * 150, *(text() for _ in range(count))]


def corpus():
    return [text.replace("\0", "").replace("▁", "") for text in seeded_texts(150, seed=1)]


def trained(model, trainer, **parts):
    tokenizer = tokenizers.Tokenizer(model)
    for name, part in parts.items():
        setattr(tokenizer, name, part)
    tokenizer.train_from_iterator(corpus(), trainer)
    return tokenizer


def byte_level(pre_tokenizer=None, **settings):
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    return trained(
        models.BPE(**settings),
        trainers.BpeTrainer(
            show_progress=False, vocab_size=500, special_tokens=["<s>", "</s>"], initial_alphabet=alphabet
        ),
        pre_tokenizer=pre_tokenizer or pre_tokenizers.ByteLevel(add_prefix_space=False),
        decoder=decoders.ByteLevel(),
    )


def llama_style():
    """SentencePiece's BPE with byte fallback, as transformers converts it."""
    pieces = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    tokenizer = trained(
        models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True),
        trainers.BpeTrainer(show_progress=False, vocab_size=500, special_tokens=pieces, limit_alphabet=80),
        normalizer=normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]),
        decoder=decoders.Sequence(
            [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
        ),
    )
    tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    description = json.loads(tokenizer.to_str())
    del description["added_tokens"][3:]
    return tokenizers.Tokenizer.from_str(json.dumps(description))


def bert_style(**settings):
    return trained(
        models.WordPiece(unk_token="[UNK]"),
        trainers.WordPieceTrainer(
            show_progress=False, vocab_size=600, special_tokens=["[UNK]", "[PAD]", "[CLS]", "[SEP]"]
        ),
        normalizer=normalizers.BertNormalizer(**settings),
        pre_tokenizer=pre_tokenizers.BertPreTokenizer(),
        post_processor=processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2)),
        decoder=decoders.WordPiece(),
    )


def unigram(**metaspace):
    return trained(
        models.Unigram(),
        trainers.UnigramTrainer(
            show_progress=False, vocab_size=800, special_tokens=["<unk>", "</s>"], unk_token="<unk>"
        ),
        normalizer=normalizers.NFKC(),
        pre_tokenizer=pre_tokenizers.Metaspace(**metaspace),
        post_processor=processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)]),
        decoder=decoders.Metaspace(**metaspace),
    )


def sentencepiece_model(**settings):
    model = io.BytesIO()
    settings = {"vocab_size": 1000, "character_coverage": 0.98, "hard_vocab_limit": False, **settings}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(corpus()), model_writer=model, minloglevel=2, num_threads=1, **settings
    )
    return model.getvalue()


def write_gguf_vocabulary(path, architecture="llama", **keys):
    """The keys are those under tokenizer.ggml."""
    writer = gguf.GGUFWriter(path, architecture)
    for name, value in keys.items():
        add = {str: writer.add_string, bool: writer.add_bool, int: writer.add_uint32}.get(type(value), writer.add_array)
        add(f"tokenizer.ggml.{name}", value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def gguf_keys(tokenizer):
    """The tokens, their types and any merges of a tokenizer from the `tokenizers` library."""
    tokens = [tokenizer.id_to_token(i) for i in range(tokenizer.get_vocab_size())]
    added = tokenizer.get_added_tokens_decoder()
    types = [1 if i not in added else 3 if added[i].special else 4 for i in range(len(tokens))]
    merges = json.loads(tokenizer.to_str())["model"].get("merges")
    return {"tokens": tokens, "token_type": types} | ({"merges": list(map(" ".join, merges))} if merges else {})
