"""Small ONNX files that ask for much work. Each entry writes one to a folder, and gives its path."""

from support.onnx_models import write

_ROWS = {"inputs": "float[1,4] x", "size": [17_000, 4]}
_TRIP = "<body = trip (int64 i, bool more, float[1,4] s) => (bool again, float[1,4] r)"


def _folding(step, count):
    """A step is told its operand, and the codes of float64 and float32 in turn."""
    steps = " ".join(f"c{index + 1} = {step.format(f'c{index}', (11, 1)[index % 2])}" for index in range(count))
    body = f"c0 = ConstantOfShape<value = float[1] {{1}}>(size) {steps} y = Add(x, c{count})"
    return lambda folder: write(folder, body, **_ROWS)


def _model(body, **tensors):
    return lambda folder: write(folder, body, "float[1,4] x", **tensors)


def _pooling(side, pad):
    body = f"y = MaxPool<kernel_shape=[{side},{side}], pads=[{pad},{pad},{pad},{pad}]>(x)"
    return lambda folder: write(folder, body, "float[1,1,8,8] x")


# With the constant that each adds to x.
CALCULATIONS = {
    "40 doublings of a constant": (_folding("Add({0}, {0})", 40), 2.0**40),
    "1,001 negations of a constant": (_folding("Neg({})", 1001), -1),
    "1,000 casts of a constant": (_folding("Cast<to={1}>({0})", 1000), 1),
}
# None of these constants is to be made.
HUGE_CONSTANTS = {
    "a filled constant of 1 GB": _model("c = ConstantOfShape(n) m = ReduceMax(c) y = Add(x, m)", n=[2**28]),
    "an expanded constant of 1 GB": _model("c = Expand(a, n) m = ReduceMax(c) y = Add(x, m)", a=1.0, n=[2**28]),
    "a range of 1 GB": _model("c = Range(a, n, a) m = ReduceMax(c) y = Add(x, m)", a=1.0, n=2.0**28),
}
# With words of the refusal.
ENDLESS = {
    "a Loop of 2^60 trips": (
        _model(f'y = Loop(n, "", x) {_TRIP} {{ again = Identity(more) r = Neg(s) }}>', n=2**60),
        "more trips than the limit",
    ),
    "a Loop that never ends": (
        _model(f'y = Loop("", go, x) {_TRIP} {{ again = Or(more, more) r = Neg(s) }}>', go=True),
        "more trips than the limit",
    ),
    "two nested Loops of 9,000 trips": (
        _model(
            f"y = Loop(n, go, x) {_TRIP} {{ again = Identity(more) r = Loop(n, go, s)"
            "<body = inner (int64 j, bool on, float[1,4] t) => (bool still, float[1,4] u)"
            "{ still = Identity(on) u = Neg(t) }> }>",
            n=9000,
            go=True,
        ),
        "more trips than the limit",
    ),
    "a pooling window of 3000x3000": (_pooling(3000, 2999), "over the limit"),
}
