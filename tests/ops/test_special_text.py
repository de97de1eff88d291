"""HASHTABLE_LOOKUP, EMBEDDING_LOOKUP_SPARSE, LSH_PROJECTION and SKIP_GRAM."""

import numpy as np
import pytest

import satu
from builder import Tensor, constant, fed, ints, single_op
from oracle import check, check_steps, pick, random_data, random_shape, refused


def strings(*items):
    return np.array(items, object)


def hashtable_lookup(queries, keys, values, dtype):
    outputs = [Tensor([], dtype), Tensor([], "uint8")]
    return single_op("HASHTABLE_LOOKUP", [fed(queries), keys, constant(values, dtype)], outputs)


@pytest.mark.covers("HASHTABLE_LOOKUP")
@pytest.mark.parametrize("dtype", ["float32", "int32", "uint8", "int64", "string"])
def test_hashtable_lookup(rng, dtype):
    for _ in range(8):
        keys = np.unique(random_data(rng, [12], "int32", -10, 10))
        values = random_data(rng, [len(keys), *([] if dtype == "string" else random_shape(rng, 0, 2))], dtype)
        steps = [[random_data(rng, [7], "int32", -12, 12)] for _ in range(2)]
        check_steps(hashtable_lookup(steps[0][0], keys, values, dtype), steps)


def test_hashtable_lookup_of_keys_whose_difference_overflows():
    keys = ints(-(2**31), -5, 2**31 - 1)
    model = hashtable_lookup(ints(2**31 - 1, -(2**31), 0), keys, [1, 2, 3], "int32")
    check(model, expected=[ints(3, 1, 0), np.array([1, 1, 0], np.uint8)])
    refused(hashtable_lookup(ints(1), keys, [1, 2], "int32"), r"\[3\], but needs \[2\]")


def sparse_lookup(ids, positions, shape, weights, table, combiner="SUM"):
    inputs = [fed(ids, "int32"), fed(positions, "int32"), shape, fed(weights, "float32"), table]
    return single_op("EMBEDDING_LOOKUP_SPARSE", inputs, Tensor(), combiner=combiner)


@pytest.mark.covers("EMBEDDING_LOOKUP_SPARSE")
@pytest.mark.parametrize("combiner", ["SUM", "MEAN", "SQRTN"])
def test_embedding_lookup_sparse(rng, combiner):
    for _ in range(10):
        shape, table = ints(*random_shape(rng, 1, 3)), random_data(rng, random_shape(rng, 2, 3))
        positions = np.argwhere(rng.random(shape) < 0.4)
        ids, weights = rng.integers(len(table), size=len(positions)), rng.uniform(0.1, 2, len(positions))
        rest = pick(rng, shape, fed(shape))
        expected = check(sparse_lookup(ids, positions, rest, weights, table, combiner))
        order = rng.permutation(len(ids))  # LiteRT needs sorted positions, and satu does not.
        check(sparse_lookup(ids[order], positions[order], rest, weights[order], table, combiner), expected=expected)


@pytest.mark.parametrize(
    ("word", "position", "shape", "message"),
    [
        (3, [0, 0], [2, 2], "id 3 is out of range for a table of 3 rows"),
        (-1, [0, 0], [2, 2], "id -1 is out of range"),
        (0, [2, 0], [2, 2], "index 2 is out of range for axis 0 of size 2"),
        (0, [0, 0], [-2, 2], "negative size -2"),
        (0, [0, 0], [2, 2, 2], r"\[1,2\], but needs \[1,3\]"),
    ],
)
def test_bad_sparse_lookup_is_refused(word, position, shape, message):
    refused(sparse_lookup([word], [position], fed(ints(*shape)), [1], np.ones([3, 2], np.float32)), message)


def lsh(seeds, items, weights, form):
    return single_op("LSH_PROJECTION", [seeds, fed(items), *weights], Tensor([], "int32"), type=form)


@pytest.mark.covers("LSH_PROJECTION")
@pytest.mark.parametrize("form", ["DENSE", "SPARSE"])
def test_lsh_projection(rng, form):
    # The fingerprint changes its method at these lengths of key, which is four bytes longer than an item.
    for item_bytes in [1, 3, 4, 12, 13, 28, 29, 60, 61, 124, 125, 200]:
        items = random_data(rng, [rng.integers(1, 6), item_bytes], "uint8")
        items = items.view(np.int32) if item_bytes % 4 == 0 else items
        seeds = random_data(rng, pick(rng, [1, 32], [4, 30], [7, 5]))
        check(lsh(seeds, items, pick(rng, [], [random_data(rng, [len(items)])]), form))


def test_lsh_projection_of_empty_items(rng):
    seeds = random_data(rng, [4, 8])
    many, weighed = (
        satu.load(lsh(seeds, np.zeros([count, 0], np.uint8), weights, "DENSE").build())
        .session()
        .run(np.zeros([count, 0], np.uint8))[0]
        for count, weights in [(2**31 - 1, []), (5, [np.ones(5, np.float32)])]
    )
    assert many.tolist() == weighed.tolist()
    assert 0 < many.sum() < 32


def test_invalid_lsh_projection_is_refused(rng):
    refused(lsh(random_data(rng, [3, 31]), ints(1), [], "SPARSE"), "3 signatures of 31 bits")
    refused(lsh(random_data(rng, [1, 1]), ints(1), [], 0), "0 is not a type")
    refused(lsh(random_data(rng, [1, 1]), ints(1), [random_data(rng, [2])], "DENSE"), r"\[2\], but needs \[1\]")


def skip_gram(sentence, words, skip=0, shorter_too=False):
    options = {"ngram_size": words, "max_skip_size": skip, "include_all_ngrams": shorter_too}
    return single_op("SKIP_GRAM", [fed(strings(sentence))], Tensor([], "string"), **options)


@pytest.mark.covers("SKIP_GRAM")
def test_skip_gram(rng):
    def sentence():
        words = [rng.bytes(size).hex() for size in rng.integers(1, 4, rng.integers(0, 9))]
        return "".join(word + pick(rng, " ", " ", "  ", "\t", " \n") for word in words).encode()[: pick(rng, None, -1)]

    for _ in range(30):
        model = skip_gram(b"", int(rng.integers(1, 5)), int(rng.integers(0, 4)), pick(rng, False, True))
        check_steps(model, [[strings(sentence())] for _ in range(3)])


def test_skip_gram_keeps_a_first_word_that_follows_a_space():
    """LiteRT loses it."""
    check(skip_gram(b" one two three", 2), expected=strings(b"one two", b"two three"))


def test_bad_skip_gram_is_refused():
    refused(skip_gram(b"a b", 0), "ngram_size is 0")
    refused(skip_gram(b"a b", 2, -1), "max_skip_size is -1")
    refused(skip_gram(b"a " * 500, 4, 500), "would pass the limit")
