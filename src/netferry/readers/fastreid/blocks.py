"""The blocks that fast-reid adds to a ResNet: IBN, squeeze-and-excitation and non-local."""

from netferry import ops
from netferry.ir import Node, is_open
from netferry.readers.fastreid.modules import Module, conv, instance_norm, linear, module, norm, relu, spatial_mean


@module("IBN")
def ibn(m: Module, x: Node) -> Node:
    half = x.shape[1] // 2
    return ops.concat([instance_norm(m / "IN", x[:, :half]), norm(m / "BN", x[:, half:])], 1)


@module("SELayer")
def squeeze_excite(m: Module, x: Node) -> Node:
    n, c = x.shape[:2]
    squeezed = relu(linear(m / "fc.0", ops.flatten(spatial_mean(x)), c // 16, bias=False))
    return x * ops.reshape(ops.Sigmoid()(linear(m / "fc.2", squeezed, c, bias=False)), n, c, 1, 1)


@module("Non_local")
def non_local(m: Module, x: Node) -> Node:
    """With N positions, (theta^T phi / N) g^T is computed as theta^T (phi g^T / N): no N x N matrix is made."""
    n, c, h, w = x.shape
    saved = m.state.peek(m.key("g.bias"))
    width = c // 2 if saved and saved.size == c // 2 else 1
    g, theta, phi = (conv(m / name, x, width, bias=True) for name in ("g", "theta", "phi"))
    if width == 1:
        y = theta * spatial_mean(phi * g)
    else:
        g, theta, phi = (ops.reshape(part, n, width, h * w) for part in (g, theta, phi))
        positions = ops.Sizes((h * w,))() if is_open(h * w) else h * w
        mixing = ops.MatMul()(g / positions, ops.transpose(phi, 0, 2, 1))
        y = ops.reshape(ops.MatMul()(mixing, theta), n, width, h, w)
    return x + (m / "W").gives(norm(m / "W.1", conv(m / "W.0", y, c, bias=True)))
