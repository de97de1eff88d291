"""JAX's functions, through jax2tf and TensorFlow's converter."""

from typing import Any

import jax
import jax.numpy as jnp
import tensorflow as tf
from jax import lax, nn
from jax.experimental import jax2tf

from bench.cases import Array
from bench.sweep.store import Indices, Program, generate
from bench.sweep.tensorflow_lite import converted

PICTURE, TOKENS, TABLE = (1, 32, 32, 16), (1, 32, 4, 16), (128, 96)
ROWS, REPEATED, POSITION = Indices((40,), 128, distinct=True), Indices((40,), 9), Indices((), 3)
KERNEL = jax.random.normal(jax.random.key(1), (3, 3, 16, 8))


def convolved(x: Any, **settings: Any) -> Any:
    return lax.conv_general_dilated(
        x, KERNEL, (1, 1), [(1, 2)] * 2, dimension_numbers=("NHWC", "HWIO", "NHWC"), **settings
    )


def pooled(x: Any, start: float, reducer: Any, **settings: Any) -> Any:
    return lax.reduce_window(
        x, start, reducer, (1, 3, 3, 1), (1, 2, 2, 1), ((0, 0), (2, 1), (0, 2), (0, 0)), **settings
    )


def drawn(kind: str, seed: Any) -> Any:
    return jax.random.uniform(jax.random.key(seed, impl=kind), TABLE)


PROGRAMS: dict[str, Program] = {
    "conv": (convolved, PICTURE),
    "conv-dilated": (lambda x: convolved(x, rhs_dilation=(2, 3)), PICTURE),
    "conv-transpose": (lambda x: lax.conv_transpose(x, KERNEL, (2, 2), "SAME"), PICTURE),
    "max-pool": (lambda x: pooled(x, -jnp.inf, lax.max), PICTURE),
    "min-pool-dilated": (lambda x: pooled(x, jnp.inf, lax.min, window_dilation=(1, 2, 2, 1)), PICTURE),
    "sum-pool": (lambda x: pooled(x, 0.0, lax.add), PICTURE),
    "resize": (lambda x: jax.image.resize(x, (1, 48, 20, 16), "linear"), PICTURE),
    "attention": (nn.dot_product_attention, TOKENS, TOKENS, TOKENS),
    "einsum": (lambda a, b: jnp.einsum("bqhd,bkhd->hqk", a, b), TOKENS, TOKENS),
    "gelu": (lambda x: nn.gelu(x, approximate=False), TABLE),
    "softplus": (nn.softplus, TABLE),
    "log-softmax": (nn.log_softmax, TABLE),
    "standardize": (nn.standardize, TABLE),
    "one-hot": (lambda i: nn.one_hot(i, 128), ROWS),
    "pad-interior": (lambda x: lax.pad(x, 1.5, ((1, -2, 1), (-3, 2, 2))), TABLE),
    "pad-edge": (lambda x: jnp.pad(x, 2, "edge"), TABLE),
    "set-rows": (lambda x, i, v: x.at[i].set(v), TABLE, ROWS, (40, 96)),
    "add-rows": (lambda x, i, v: x.at[i].add(v), TABLE, REPEATED, (40, 96)),
    "max-columns": (lambda x, i, v: x.at[:, i].max(v), TABLE, REPEATED, (128, 40)),
    "multiply-elements": (lambda x, i, j: x.at[i, j].multiply(2.0), TABLE, ROWS, REPEATED),
    "segment-sum": (lambda v, i: jax.ops.segment_sum(v, i, 9), (40, 96), REPEATED),
    "bincount": (lambda i: jnp.bincount(i, length=9), REPEATED),
    "take": (lambda x, i: jnp.take(x, i, 1), TABLE, REPEATED),
    "take-along-axis": (lambda x, i: jnp.take_along_axis(x, i, 1), TABLE, Indices((128, 8), 96)),
    "gather-windows": (lambda x, i: jax.vmap(lambda at: lax.dynamic_slice(x, (at, 4), (3, 50)))(i), TABLE, ROWS),
    "dynamic-slice": (lambda x, at: lax.dynamic_slice(x, (at, at), (100, 50)), TABLE, POSITION),
    "dynamic-update": (lambda x, v, at: lax.dynamic_update_slice(x, v, (at, at)), TABLE, (40, 50), POSITION),
    "sort": (jnp.sort, TABLE),
    "argsort": (lambda x: jnp.argsort(x, 0), TABLE),
    "median": (lambda x: jnp.median(x, 1), TABLE),
    "top-k": (lambda x: lax.top_k(x, 5), TABLE),
    "argmax": (lambda x: jnp.argmax(x, 1), TABLE),
    "cumsum": (lambda x: jnp.cumsum(x, 1), TABLE),
    "cummax": (lambda x: lax.cummax(x, 1), TABLE),
    "searchsorted": (lambda x: jnp.searchsorted(jnp.linspace(-2, 2, 17), x), (256,)),
    "roll": (lambda x: jnp.roll(x, 5, 1), TABLE),
    "tril": (jnp.tril, TABLE),
    "trace": (jnp.trace, TABLE),
    "norm": (lambda x: jnp.linalg.norm(x, axis=1), TABLE),
    "clip": (lambda x, y: lax.clamp(-jnp.abs(y), x, 1.0), TABLE, TABLE),
    "remainder": (lambda x, i: (x % 0.7, i % 7), TABLE, ROWS),
    "shifts": (lambda i: (i << 3 | i >> 1) & ~i, ROWS),
    "trigonometry": (lambda x: jnp.tan(x / 9) + jnp.arctan(x) + jnp.sinh(x), TABLE),
    "cond": (lambda x: lax.cond(x[0, 0] > 0, jnp.sin, jnp.exp, x), TABLE),
    "switch": (lambda i, x: lax.switch(i, [jnp.sin, jnp.exp, jnp.abs], x), POSITION, TABLE),
    "scan": (lambda x: lax.scan(lambda state, row: (jnp.tanh(state + row),) * 2, x[0], x), TABLE),
    "while": (lambda x: lax.while_loop(lambda x: jnp.abs(x).max() > 0.1, lambda x: x / 2, x), TABLE),
    "rfft": (lambda x: jnp.abs(jnp.fft.rfft(x)), TABLE),
    "random-threefry": (lambda seed: drawn("threefry2x32", seed), POSITION),
    "random-rbg": (lambda seed: drawn("rbg", seed), POSITION),
}


def convert(name: str, function: Any, inputs: list[Array]) -> tuple[bytes, list[Any]]:
    specs = [tf.TensorSpec(x.shape, x.dtype, f"args_{index}") for index, x in enumerate(inputs)]
    traced = tf.function(jax2tf.convert(function), specs, autograph=False)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced.get_concrete_function()], traced)
    return converted(converter), jax.tree.leaves(function(*map(jnp.asarray, inputs)))


if __name__ == "__main__":
    generate("jax", PROGRAMS, convert)
