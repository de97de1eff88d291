"""An .npz wherever the command takes arrays."""

import numpy as np
import pytest

from command import identity_model, refusal, satu_json, sum_and_difference_model

A, B = np.float32([5, 7]), np.float32([1, 2])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "one").write_bytes(identity_model([2], name="image"))
    (tmp_path / "two").write_bytes(sum_and_difference_model())


def values(*words):
    return satu_json("run", *words)["outputs"][-1]["first_values"]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_one_input_takes_its_name_or_the_only_array_or_the_chosen_one(save):
    save("sole.npz", A)
    save("named.npz", other=B, image=A, **{"deep/name:0": A + B})
    assert values("one", "sole.npz") == values("one", "named.npz") == values("one", "image=named.npz") == [5, 7]
    assert values("one", "named.npz:other") == [1, 2]
    assert values("one", "image=named.npz:deep/name:0") == [6, 9]


@pytest.mark.parametrize("names", [("a", "b"), ("graph_a:0", "graph_b:0"), ("arr_0", "arr_1")])
def test_one_file_fills_all_inputs(names):
    np.savez("both.npz", **{names[1]: B, names[0]: A})
    assert values("two", "both.npz", "--signature", "both") == [4, 5]
    assert values("two", f"both.npz:{names[1]}", f"both.npz:{names[0]}") == [-4, -5]
    assert satu_json("diff", "two", "both.npz", "--signature", "both")["first_parting"] is None


def test_eval_takes_x_and_y():
    np.savez("data.npz", y=[1, 0, 0], x=np.stack([A, -A, B]), y_test=[1, 0, 1])
    assert satu_json("eval", "one", "--x", "data.npz", "--y", "data.npz")["models"][0]["correct"] == 2
    assert satu_json("eval", "one", "--x", "data.npz:x", "--y", "data.npz:y_test")["models"][0]["correct"] == 3
    np.savez("both.npz", b=B[None], a=A[None], y=(A - B)[None])
    flags = ["--x", "both.npz", "--y", "both.npz", "--signature", "both", "--output-index", 1]
    assert satu_json("eval", "two", *flags)["models"][0]["mean_absolute_error"] == 0


def test_what_is_unclear_or_broken_is_refused(tmp_path):
    np.savez("data.npz", p=A, q=B)
    assert 'no array "image"; choose one as FILE:ARRAY from "p", "q"' in refusal("run", "one", "data.npz")
    np.savez("sole.npz", p=A)
    assert 'no array "q"' in refusal("run", "one", "sole.npz:q")
    assert 'no array "graph_a:0"' in refusal("run", "two", "sole.npz").replace('"a"', '"graph_a:0"')
    np.save("plain.npy", A)
    assert "plain.npy is no .npz" in refusal("run", "one", "plain.npy:p")
    whole = (tmp_path / "sole.npz").read_bytes()
    for broken in (whole[:-30], whole.replace(A.tobytes(), B.tobytes())):
        (tmp_path / "broken.npz").write_bytes(broken)
        assert "corrupt" in refusal("run", "one", "broken.npz")
