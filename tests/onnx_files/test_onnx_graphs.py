"""Control flow, functions, layout, fusion and half floats: what shows only in graphs of several nodes."""

import numpy as np
import pytest
from onnx import helper
from onnx_models import (
    CONTRIBUTED,
    W,
    X,
    assert_close,
    check,
    floats,
    ints,
    make_model,
    parse,
    run_peer,
    small_cnn,
    steps_of,
)

import satu


def normal(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


def test_branches_read_what_lies_around_them(rng):
    model = parse(
        """g (bool a, bool b, float[n,3] x, float[3] y) => (float[] z) {
          twice = Add (x, x)
          z = If (a) <
            then_branch = t () => (float[] r) { r = Mul (twice, w) },
            else_branch = e () => (float[] r) {
              r = If (b) <then_branch = t () => (float[] s) { s = Concat <axis = 0> (x, twice) },
                          else_branch = e () => (float[] s) { s = Sub (x, y) }>
            }>
        }""",
        w=W(3),
    )
    flags = [(np.array(a), np.array(b)) for a in (True, False) for b in (True, False)]
    check(model, *([a, b, normal(rng, 1 + i, 3), normal(rng, 3)] for i, (a, b) in enumerate(flags)))


def test_a_squeeze_under_a_condition_runs_or_says_why_not(rng):
    model = parse(
        """g (float[n,t] x) => (float[] z) {
          size = Shape <start = 1> (x)
          single = Equal (size, one)
          z = If (single) <then_branch = t () => (float[] r) { r = ReduceSum <keepdims = 0> (x, one) },
                           else_branch = e () => (float[] r) { r = Identity (x) }>
        }""",
        one=ints(1),
    )
    session = check(model, [normal(rng, 3, 1)])
    with pytest.raises(satu.Error, match="else branch has another rank"):
        session.run(normal(rng, 3, 2))


@pytest.mark.parametrize("stops_early", [False, True])
def test_a_loop_carries_values_that_grow_and_gathers_its_turns(stops_early, rng):
    model = parse(
        f"""g (int64 count, float[n] x) => (float[] last, float[] grown, float[] all, int64[] turns) {{
          last, grown, all, turns = Loop (count, yes, x, x) <body = b (int64 i, bool on, float[n] a, float[m] g)
              => (bool more, float[n] next, float[k] longer, float[n] shown, int64 turn) {{
            next = Add (a, x)
            longer = Concat <axis = 0> (g, a)
            shown = Mul (a, a)
            turn = Identity (i)
            more = {"Less (i, two)" if stops_early else "Identity (on)"}
          }}>
        }}""",
        yes=True,
        two=np.int64(2),
    )
    check(model, *([np.array(count), normal(rng, size)] for count, size in [(5, 3), (1, 12), (7, 12)]))


def test_scan_goes_along_any_axis_in_either_direction(rng):
    model = parse(
        """g (float[n] s, float[n,t] x, float[t,n] y) => (float[] last, float[] all) {
          last, all = Scan <num_scan_inputs = 2, scan_input_axes = [1, 0], scan_input_directions = [0, 1],
                            scan_output_axes = [1], scan_output_directions = [1],
                            body = b (float[n] a, float[n] p, float[n] q) => (float[n] next, float[n] shown) {
            product = Mul (a, p)
            next = Add (product, q)
            shown = Neg (next)
          }> (s, x, y)
        }"""
    )
    check(model, *([normal(rng, n), normal(rng, n, t), normal(rng, t, n)] for n, t in [(2, 5), (11, 3)]))


def test_functions_nest_and_pass_attributes_on(rng):
    model = parse(
        """g (float[n] x) => (float[n] y) { a = own.Outer <slope = 0.3> (x) y = own.Inner (a) }
        <domain: "own", opset_import: ["": 21, "own": 1]>
        Outer <slope> (p) => (q) { n = Neg (p) q = own.Inner <alpha: float = @slope> (n) }
        <domain: "own", opset_import: ["": 21]>
        Inner <alpha: float = 0.5> (p) => (q) { q = LeakyRelu <alpha: float = @alpha> (p) }"""
    )
    check(model, [normal(rng, 9)])


def test_nodes_may_be_in_any_order(rng):
    model, x = small_cnn(), normal(rng, 1, 3, 16, 16)
    expected = run_peer(model, [x])
    nodes = list(model.graph.node)[::-1]
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    assert_close(satu.load(model.SerializeToString()).session().run(x), expected)


def test_outputs_may_be_inputs_constants_and_each_other(rng):
    model = parse(
        """g (float[n] x) => (float[n] x, float[n] same, int64[1] shape, float[2] w, float[n] a, float[n] b) {
          same = Identity (x) shape = Shape (x) a = Relu (x) b = Identity (a)
        }""",
        w=W(2),
    )
    session = check(model, [normal(rng, 3)], [normal(rng, 5)])
    assert [tensor.name for tensor in session.outputs] == ["x", "same", "shape", "w", "a", "b"]


def test_a_fixed_size_cannot_be_resized_but_a_batch_runs_sample_by_sample(rng):
    session, x = satu.load(small_cnn().SerializeToString()).session(), normal(rng, 3, 3, 16, 16)
    assert_close(session.run(x), run_peer(small_cnn("n"), [x]))
    with pytest.raises(satu.Error, match=r'"picture" has the shape \[1,3,20,16\], but the model fixes axis 2 at 16'):
        session.run(normal(rng, 1, 3, 20, 16))


def transposes(steps):
    return [step for step in steps if step.kernel == "transpose"]


def test_a_network_keeps_no_transpose_but_its_inputs(rng):
    x = normal(rng, 2, 3, 16, 16)
    steps = steps_of(check(small_cnn("n"), [x]), x)
    assert [step.shape for step in transposes(steps)] == [(2, 16, 16, 3)]
    assert not [step for step in steps if "PAD" in step.operators or not step.tuned]


@pytest.mark.parametrize("space", [("t",), ("h", "w")])
def test_channels_stay_last_through_splits_gates_masks_and_norms(space, rng):
    ones = [1] * len(space)
    model = parse(
        f"""g (float[n,4,{",".join(space)}] x, float[n,1,{",".join(space)}] mask) => (float[] y) {{
          a = Conv (x, w1)
          p, q = Split <axis = 1, num_outputs = 2> (a)
          gate = Sigmoid (q)
          gated = Mul (p, gate)
          masked = Mul (gated, mask)
          leaky = LeakyRelu (masked)
          both = Concat <axis = 1> (leaky, p)
          normed = InstanceNormalization (both, gain, gain)
          mean = GlobalAveragePool (normed)
          centred = Add (both, mean)
          spread = ReduceMax (centred, channels)
          scaled = Mul (centred, spread)
          shifted = Add (scaled, shift)
          padded = Pad <mode = "reflect"> (shifted, pads, , last)
          y = Conv (padded, w2)
        }}""",
        w1=W(8, 4, *ones),
        w2=W(3, 8, *ones),
        gain=W(8),
        shift=W(8, *ones),
        channels=ints(1),
        pads=ints(1, 2),
        last=ints(-1),
    )
    runs = [[normal(rng, n, c, *sizes[: len(space)]) for c in (4, 1)] for n, sizes in [(1, (5, 6)), (2, (7, 4))]]
    assert len(transposes(steps_of(check(model, *runs), *runs[-1]))) == 2


@pytest.mark.parametrize("hidden", [np.finfo(np.float32).min, -np.inf])
def test_attention_norms_and_gelu_fuse_as_pytorch_spells_them(hidden, rng):
    model = parse(
        """g (float[n,t,32] x, bool[n,1,t,t] visible) => (float[] y) {
          mean = ReduceMean (x, last) centred = Sub (x, mean) squares = Pow (centred, two)
          variance = ReduceMean (squares, last) guarded = Add (variance, half) root = Sqrt (guarded)
          normed = Div (centred, root)
          product = MatMul (normed, w) biased = Add (b, product)
          over = Div (biased, root2) erf = Erf (over) gate = Add (erf, one) whole = Mul (biased, gate)
          h = Mul (whole, half)
          heads = Reshape (h, split)
          q = Transpose <perm = [0,2,1,3]> (heads) k = Transpose <perm = [0,2,3,1]> (heads)
          sq = Mul (q, half) sk = Mul (k, half) scores = MatMul (sq, sk)
          mask = Where (visible, zero, hidden) masked = Add (scores, mask)
          weights = Softmax (masked) bad = IsNaN (weights) safe = Where (bad, zero, weights)
          y = MatMul (safe, q)
        }""",
        **{name: np.float32(x) for name, x in {"zero": 0, "half": 0.5, "one": 1, "two": 2, "root2": 2**0.5}.items()},
        hidden=np.float32(hidden),
        last=ints(-1),
        split=ints(0, 0, 2, 16),
        w=W(32, 32),
        b=W(32),
    )
    runs = [[normal(rng, n, t, 32), rng.random((n, 1, t, t)) < 0.7] for n, t in [(1, 5), (2, 24)]]
    runs[1][1][0, 0, 3] = False
    steps = steps_of(check(model, *runs), *runs[-1])
    assert {"norm", "attention"} <= {step.kernel for step in steps}
    assert "FULLY_CONNECTED+GELU" in [step.operators for step in steps]


def test_resize_takes_sizes_that_are_computed_from_a_shape(rng):
    model = parse(
        """g (float[n,2,h,w] x, float[n,1,p,q] like) => (float[] y) {
          a = Conv (x, w) outer = Shape <end = 2> (a) inner = Shape <start = 2> (like)
          sizes = Concat <axis = 0> (outer, inner)
          y = Resize <mode = "linear"> (a, , , sizes)
        }""",
        w=W(3, 2, 1, 1),
    )
    runs = [[normal(rng, n, 2, 4, 5), normal(rng, n, 1, p, 9)] for n, p in [(1, 3), (3, 11)]]
    assert "RESIZE_BILINEAR" in [step.operators for step in steps_of(check(model, *runs), *runs[-1])]


def test_half_floats_keep_their_type_at_the_ports(rng):
    model = parse(
        """g (float16[n,300] x) => (float16[] y, float[] wide, float16[] like) {
          p = MatMul (x, w) y = Softmax (p) wide = Cast <to = 1> (y) like = CastLike (wide, p)
        }""",
        w=(W(300, 200) / 8).astype(np.float16),
    )
    check(model, [normal(rng, 2, 300).astype(np.float16)], tolerance=2e-3)


@pytest.mark.parametrize("packed", [False, True])
def test_grouped_attention_generates_over_its_cache(packed, rng):
    names = ["q", *(["", ""] if packed else ["k", "v"]), "keys", "values", "last", "total", "cos", "sin"]
    attributes = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}
    node = helper.make_node("GroupQueryAttention", names, ["y", "pk", "pv"], domain=CONTRIBUTED, **attributes)
    widths = {"q": 128} if packed else {"q": 64, "k": 32, "v": 32}
    inputs = {name: X(1, "t", width) for name, width in widths.items()}
    inputs |= {
        "keys": X(1, 2, "p", 16),
        "values": X(1, 2, "p", 16),
        "last": X(1, dtype=np.int32),
        "total": X(dtype=np.int32),
    }
    model = make_model([node], inputs, node.output, {"cos": W(20, 8), "sin": W(20, 8) + 1})
    runs = [
        [
            *(normal(rng, 1, new, width) for width in widths.values()),
            *(normal(rng, 1, 2, past, 16) for _ in "kv"),
            np.array([past + new - 1], np.int32),
            np.array(past + new, np.int32),
        ]
        for past, new in [(0, 5), (5, 1), (6, 3)]
    ]
    check(model, *runs)


def test_an_empty_batch_passes_through(rng):
    model = parse(
        "g (float[n,4] x) => (float[] y) { a = MatMul (x, w) b = Reshape (a, shape) y = Mul (b, s) }",
        w=W(4, 6),
        shape=ints(-1, 2, 3),
        s=floats(2),
    )
    check(model, [normal(rng, 0, 4)], [normal(rng, 2, 4)])
