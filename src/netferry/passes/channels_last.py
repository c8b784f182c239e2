"""From NCHW to the NHWC that a target's convolutions take, with as few transpositions as will do.

Each tensor is *held* with its axes in some order. A transposition only changes that order on paper, and most ops work
in any. Values move when an op demands an order that its input is not held in.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from netferry import ops
from netferry.errors import at
from netferry.ir import Array, Layout, Network, Node, Op, Shape, constant, same

Order = tuple[int, ...]
NHWC = (0, 2, 3, 1)
_ON_MAPS = ops.Convolution | ops.Pool | ops.PRelu | ops.Upsample | ops.Bilinear | ops.SpaceToDepth | ops.DepthToSpace
_LAST_AXIS_ONLY = ops.Softmax | ops.TopK | ops.GatherAlong


def is_depthwise(node: Node) -> bool:
    return isinstance(node.op, ops.Conv) and 1 < node.op.groups == node.inputs[0].shape[1]


def _natural(rank: int) -> Order:
    return tuple(range(rank))


def _input_orders(node: Node) -> list[Order]:
    """Of an op on maps. Filters are OHWI, and depthwise ones 1HWO."""
    orders = [(0, *range(2, node.rank), 1), *(_natural(used.rank) for used in node.inputs[1:])]
    if isinstance(node.op, ops.Convolution):
        orders[1] = (1, 2, 3, 0) if is_depthwise(node) or isinstance(node.op, ops.Deconv) else NHWC
    return orders


@dataclass(frozen=True)
class ChannelsLast(Op):
    """`op`, on tensors that have their channels last. `original` is its node from before."""

    op: Op
    original: Node = field(repr=False)

    foldable = False

    def infer(self, *inputs: Node) -> Shape:
        return Layout(_input_orders(self.original)[0]).stored_axes(self.original.shape)

    def compute(self, *arrays: Array) -> Array:
        layouts = [Layout(order) for order in _input_orders(self.original)]
        return layouts[0].store(self.op.compute(*map(Layout.restore, layouts, arrays)))

    @property
    def name(self) -> str:
        return self.op.name


def before_layout(node: Node) -> Node:
    return node.op.original if isinstance(node.op, ChannelsLast) else node


@dataclass(frozen=True)
class _Held:
    """`node` is the source's tensor, transposed by `order`. With `from_map`, it still lies as a convolution left it."""

    node: Node
    order: Order
    from_map: bool = False


def _long_axes(axes: Sequence[int], shape: Shape) -> list[int]:
    return [axis for axis in axes if not same(shape[axis], 1)]


def _reshaped(x: Node, shape: Shape) -> Node:
    return constant(x.weights.reshape(*shape)) if x.weights else ops.reshape(x, *shape)


def _transposed(x: Node, order: Order) -> Node:
    """Weights are stored transposed, whatever their type."""
    shape, long = Layout(order).stored_axes(x.shape), _long_axes(order, x.shape)
    if order == _natural(x.rank):
        return x
    if isinstance(x.op, ops.Dequantize | ops.Cast) and x.inputs[0].weights:
        axis = vars(x.op).get("axis")
        op = x.op if axis is None else ops.Dequantize(order.index(axis))
        return op(_transposed(x.inputs[0], order), *x.inputs[1:])
    if long == sorted(long):
        return _reshaped(x, shape)
    if x.weights and order[0] == 0:
        return constant(x.weights.map_rows(lambda rows, which: rows.transpose(order)).reshape(*shape))
    return constant(x.weights.transpose(*order)) if x.weights else ops.transpose(x, *order)


def _columns_reordered(matrix: Node, shape: Shape, order: Order) -> Node | None:
    """A stored matrix whose columns follow a tensor of this shape, for that tensor held in this order."""
    if matrix.weights:
        return _reshaped(_transposed(_reshaped(matrix, (matrix.shape[0], *shape[1:])), order), matrix.shape)
    if not isinstance(matrix.op, ops.Dequantize | ops.Cast) or vars(matrix.op).get("axis"):
        return None
    stored = _columns_reordered(matrix.inputs[0], shape, order)
    return stored and matrix.op(stored, *matrix.inputs[1:])


def _groups(before: Shape, after: Shape) -> list[tuple[list[int], list[int]]]:
    """The runs of axes that a reshape turns into each other. Axes of size 1 are in none."""
    old, new = (_long_axes(_natural(len(shape)), shape) for shape in (before, after))
    cuts = [
        (i, j)
        for i, j in itertools.product(range(1, len(old)), range(1, len(new)))
        if same(math.prod(before[axis] for axis in old[:i]), math.prod(after[axis] for axis in new[:j]))
    ]
    pairs = itertools.pairwise([(0, 0), *cuts, (len(old), len(new))])
    return [(old[i:stop_i], new[j:stop_j]) for (i, j), (stop_i, stop_j) in pairs]


def _with_short_axes(long: list[int], rank: int) -> Order:
    """An order of all the axes, given that of the long ones."""
    is_channels_last = long == [axis for axis in NHWC if axis in long]
    if rank == len(NHWC) and is_channels_last and long != sorted(long):
        return NHWC
    order = list(long)
    for axis in range(rank):
        if axis not in order:
            order.insert(order.index(axis - 1) + 1 if axis else 0, axis)
    return tuple(order)


class _Pass:
    def __init__(self, network: Network) -> None:
        self.held: dict[Node, _Held] = {}
        self._moved: dict[tuple[Node, Order], Node] = {}
        for node in network.nodes:
            with at(node.location):
                self.held[node] = self._hold(node) if node.inputs else _Held(node, _natural(node.rank))

    def ordered(self, old: Node, order: Order) -> Node:
        """An old node's value in this order. One of lower rank gets leading axes, as in broadcasting."""
        held, missing = self.held[old], len(order) - old.rank
        if missing and (order == _natural(len(order)) or not _long_axes(held.order, old.shape)):
            return self.ordered(old, _natural(old.rank))
        current = (*range(missing), *(axis + missing for axis in held.order))
        key = held.node, tuple(map(current.index, order))
        if key not in self._moved:
            x = _reshaped(held.node, (1,) * missing + held.node.shape) if missing else held.node
            self._moved[key] = _transposed(x, key[1])
        return self._moved[key]

    def _plain(self, nodes: Sequence[Node]) -> list[Node]:
        return [self.ordered(used, _natural(used.rank)) for used in nodes]

    def _hold(self, node: Node) -> _Held:
        op, first = node.op, self.held[node.inputs[0]]
        if isinstance(op, _ON_MAPS):
            orders = _input_orders(node)
            return _Held(ChannelsLast(op, node)(*map(self.ordered, node.inputs, orders)), orders[0], True)
        if isinstance(op, ops.Transpose):
            return replace(first, order=tuple(map(op.order.index, first.order)))
        if isinstance(op, ops.Reshape) and all(node.shape):
            return self._reshape(node, first)
        if isinstance(op, ops.Linear) and (direct := self._linear(node)):
            return _Held(direct, (0, 1))
        operands = node.inputs[: op.operands]
        if lead := self._leader(node, operands):
            order = lead.order
            if isinstance(op, _LAST_AXIS_ONLY):
                order = (*(axis for axis in order if axis != op.axis), op.axis)
            if permuted := op.permuted(order, *node.inputs):
                given = [*(self.ordered(used, order) for used in operands), *self._plain(node.inputs[len(operands) :])]
                return _Held(permuted(*given), order, lead.from_map and order == lead.order)
        return _Held(op(*self._plain(node.inputs)), _natural(node.rank))

    def _leader(self, node: Node, operands: Sequence[Node]) -> _Held | None:
        """The operand that the others follow: the largest computed one, and of those one that a convolution made."""
        computed = [used for used in operands if used.rank == node.rank]
        largest = max(
            computed,
            key=lambda x: (not x.weights, len(_long_axes(_natural(x.rank), x.shape)), self.held[x].from_map),
            default=None,
        )
        return self.held[largest] if largest else None

    def _reshape(self, node: Node, held: _Held) -> _Held:
        [x] = node.inputs
        groups = sorted(_groups(x.shape, node.shape), key=lambda runs: min(map(held.order.index, runs[0]), default=0))
        needed, given = ([axis for runs in groups for axis in runs[side]] for side in (0, 1))
        stays = needed == _long_axes(held.order, x.shape)
        new = held.node if stays else self.ordered(x, _with_short_axes(needed, x.rank))
        order = _with_short_axes(given, node.rank)
        return _Held(ops.reshape(new, *Layout(order).stored_axes(node.shape)), order, held.from_map and stays)

    def _linear(self, node: Node) -> Node | None:
        """After a flattened map, the matrix is reordered and the map is not."""
        x, matrix, *bias = node.inputs
        rounding = x if isinstance(x.op, ops.QuantizeDequantize) else None
        flat = x.inputs[0] if rounding else x
        if not isinstance(flat.op, ops.Reshape):
            return None
        whole = flat.inputs[0]
        held = self.held[whole]
        if held.order[:1] != (0,) or not same(whole.shape[0], flat.shape[0]):
            return None
        reordered = _columns_reordered(matrix, tuple(map(int, whole.shape)), held.order)
        if reordered is None:
            return None
        x = ops.reshape(held.node, *flat.shape)
        return node.op(rounding.op(x, *rounding.inputs[1:]) if rounding else x, reordered, *self._plain(bias))


def channels_last(network: Network, is_map: Callable[[str], bool]) -> Network:
    """Of a legal network. The outputs that `is_map` names become NHWC, unless the source has made them so itself."""
    done = _Pass(network)
    outputs, layouts, meanings = {}, dict(network.layouts), dict(network.meanings)
    for name, node in network.outputs.items():
        held, natural = done.held[node], _natural(node.rank)
        if is_map(name) and not (held.from_map and held.order == natural and len(_long_axes(natural, node.shape)) > 1):
            layouts[name], meaning = Layout(NHWC), network.output_meaning(name)
            meanings[name] = replace(meaning, layout=f"NHWC of {meaning.layout}" if meaning.layout else "NHWC")
        with at(node.location):
            outputs[name] = done.ordered(node, layouts[name].order if name in layouts else natural)
    ports = {*network.inputs, *outputs}
    taps = {name: done.held[node] for name, node in network.taps.items() if node in done.held and name not in ports}
    layouts |= {name: Layout(held.order) for name, held in taps.items() if held.order != _natural(len(held.order))}
    named = {name: held.node for name, held in taps.items()}
    return replace(network, outputs=outputs, meanings=meanings, taps=named, aliases={}, layouts=layouts)
