"""Files as people save them, and files that try to cost too much."""

import struct

import numpy as np
import pytest

from netferry.errors import Error
from netferry.formats import t7, t7_stream
from netferry.system import limits
from netferry.system.files import File

from support.torch7_files import dumps, forward, nn, read

MATRIX = np.random.default_rng(0).normal(size=(5, 40))
X = np.ones((2, 40), np.float32)


@pytest.mark.parametrize("text", [False, True])
def test_a_lone_tensor_is_read_and_is_no_network(text):
    data = dumps(MATRIX.T, text=text)  # Not contiguous.
    np.testing.assert_array_equal(t7.read(File.holding(data)).weights().read(), MATRIX.T.astype(np.float32))
    with pytest.raises(Error, match="holds no network"):
        read(data, input_shape="1x4")


@pytest.mark.parametrize(
    "saved", [lambda data: data.replace(b"\n", b"\r\n"), lambda data: b"\xef\xbb\xbf" + data, bytes.rstrip]
)
def test_the_text_form_survives_editors(saved, monkeypatch):
    monkeypatch.setattr(t7_stream, "_PIECE", 100)  # Long lines are read in pieces.
    model = nn.Linear(name="", weight=MATRIX)
    np.testing.assert_array_equal(forward(saved(dumps(model, text=True)), X), forward(model, X))


@pytest.mark.parametrize("text", [False, True])
def test_a_file_cut_anywhere_is_refused(text):
    data = dumps(nn.Linear(weight=np.ones((2, 3)), train=True), text=text).rstrip(b"\n")
    for length in range(12, len(data)):
        with pytest.raises(Error, match=r"truncated|damaged"):
            read(data[:length], input_shape="1x3")


def test_weights_that_are_not_finite_are_refused_and_stale_buffers_are_not():
    broken = np.full((5, 40), np.nan)
    assert np.isfinite(forward(nn.Linear(weight=MATRIX, gradWeight=broken), X)).all()
    with pytest.raises(Error, match=r"Linear_1: .*NaN"):
        forward(nn.Sequential(nn.Linear(weight=broken)), X)


def _doubling(make):
    module = nn.Identity()
    for _ in range(40):
        module = make(module)
    return module


def _holding_itself():
    module = nn.Sequential(nn.Tanh())
    module.fields["modules"].append(module)
    return module


COSTLY = {
    "holds itself": _holding_itself,
    "absurdly many modules": lambda: _doubling(lambda inner: nn.Sequential(inner, inner)),
    "a list has more than": lambda: nn.Sequential(*[nn.ConcatTable(nn.Identity(), nn.Identity())] * 40),
    "nested deeper": lambda: b"".join(struct.pack("<4id", 3, key + 1, 1, 1, 1) for key in range(t7.DEPTH + 1)),
    "truncated": lambda: struct.pack("<3i", 3, 1, 2**31 - 1),
    "does not fit its storage": lambda: dumps(nn.Linear(weight=np.ones((7, 4)))).replace(
        struct.pack("<4q", 7, 4, 4, 1), struct.pack("<4q", 2**28, 4, 0, 1)
    ),
}


@pytest.mark.parametrize("cause", COSTLY)
def test_a_small_file_cannot_claim_endless_work(cause, monkeypatch):
    monkeypatch.setattr(limits, "LAYERS", 1000)
    with pytest.raises(Error, match=cause):
        read(COSTLY[cause](), input_shape="1x4")
