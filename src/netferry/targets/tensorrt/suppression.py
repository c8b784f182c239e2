"""Non-maximum suppression: TensorRT's layer for it, and the loop that stands in where that does not build."""

from netferry import ops
from netferry.ir import FLOAT, Node
from netferry.ops.loop import Repeat
from netferry.targets.legalize import Table
from netferry.targets.tensorrt.definition import INT32, Definition, Tensor, axis_mask

SUPPRESSION = Table()


@SUPPRESSION.emits(ops.Suppress, when=lambda op, node, options: 0 <= op.iou_threshold <= 1 and not op.is_adaptive)
def suppress(d: Definition, op: ops.Suppress, boxes: Node, scores: Node) -> Tensor:
    images, classes, count = scores.shape
    # TensorRT puts an inverted box's corners in order. Emptied instead, it overlaps nothing.
    low, high = (d.slice(d[boxes], (0, 0, at), (images, count, 2), (1, 1, 1)) for at in (0, 2))
    corners = d.add("concatenation", [low, d.elementwise("MAX", low, high)], axis=2)
    # The layer weighs 5000 candidates per batch item, so each class is made an item.
    corners = d.slice(d.reshape(corners, (images, 1, count, 4)), (0,) * 4, (*scores.shape, 4), (1, 0, 1, 1))
    shape = images * classes, 1, count
    chosen = d.add(
        "nms",
        d.reshape(corners, (shape[0], count, 4)),
        d.viewed(scores, (shape[0], count, 1)),
        d.count(op.limit),
        inputs={3: d.constant(op.iou_threshold, FLOAT), 4: d.constant(op.score_threshold, FLOAT)},
    )
    unmarked = d.slice(d.constant(-1, INT32, rank=3), (0, 0, 0), shape, (0, 0, 0))
    marks = d.add("reduce", chosen, d.trt.ReduceOperation.MAX, axis_mask([1]), False)  # One per row, never negative.
    marked = d.reshape(d.add("scatter", unmarked, chosen, marks, d.trt.ScatterMode.ND), scores.shape)
    return d.elementwise("GREATER", marked, d.constant(-1, INT32, rank=3))


@SUPPRESSION.emits(Repeat)
def repeat(d: Definition, op: Repeat, *inputs: Node) -> Tensor:
    body, tensors, loop = op.body(*inputs), [d[used] for used in inputs], d.network.add_loop()
    recurrences = [loop.add_recurrence(tensor) for tensor in tensors[: op.carried]]
    tensors[: op.carried] = [d.named(layer, "recurrence") for layer in recurrences]
    loop.add_trip_limit(tensors[0], d.trt.TripLimit.WHILE).name = f"{tensors[0].name}/while"
    d.tensors.update(zip(body.placeholders, tensors, strict=True))
    d.emit(body.nodes)
    for layer, result in zip(recurrences, body.results, strict=True):
        layer.set_input(1, d[result])
    return d.named(loop.add_loop_output(tensors[1], d.trt.LoopOutput.LAST_VALUE), "loop")
