"""TensorRT's layers that move, resize or pick values, in NumPy. Like `layers`, it imports nothing of netferry's."""

import numpy as np

from targets.tensorrt.layers import along, runs

ROUNDINGS = {
    "FLOOR": np.floor, "CEIL": np.ceil, "HALF_UP": lambda x: np.floor(x + 0.5), "HALF_DOWN": lambda x: np.ceil(x - 0.5),
}  # fmt: skip


@runs("Shuffle")
def shuffle(layer, x, sizes=None):
    x = x.transpose(list(layer.first_transpose)[: x.ndim])
    sizes = layer.reshape_dims if sizes is None else sizes
    if sizes is not None:
        x = x.reshape([x.shape[i] if size == 0 and layer.zero_is_placeholder else size for i, size in enumerate(sizes)])
    return x.transpose(list(layer.second_transpose)[: x.ndim])


@runs("Squeeze")
def squeeze(layer, x, axes):
    return x.squeeze(tuple(axes.ravel()))


@runs("Unsqueeze")
def unsqueeze(layer, x, axes):
    return np.expand_dims(x, tuple(axes.ravel()))


@runs("Concatenation")
def concatenation(layer, *parts):
    return np.concatenate(parts, layer.axis)


@runs("Slice")
def slice_(layer, x, start=None, size=None, stride=None, fill=None, axes=None):
    start, size, stride = (
        getattr(layer, name) if given is None else given
        for name, given in (("start", start), ("shape", size), ("stride", stride))
    )
    if axes is None:
        axes = layer.axes or range(x.ndim)
    for axis, first, count, step in zip(axes, start, size, stride, strict=True):
        places = first + np.arange(count) * step
        inside = (places >= 0) & (places < x.shape[axis])
        x = x.take(places, axis, mode="clip")
        if not inside.all():
            assert layer.mode.name == "FILL"
            x = np.where(along(inside, axis % x.ndim, x.ndim), x, 0 if fill is None else fill.reshape(()))
    return x


@runs("Gather")
def gather(layer, x, indices):
    assert layer.num_elementwise_dims == 0
    return {"DEFAULT": np.take, "ELEMENT": np.take_along_axis}[layer.mode.name](x, indices, layer.axis)


@runs("Scatter")
def scatter(layer, x, indices, updates):
    assert layer.mode.name == "ND"
    x = x.copy()
    x[tuple(np.moveaxis(indices, -1, 0))] = updates
    return x


@runs("Fill")
def fill(layer, size, start, steps):
    assert layer.operation.name == "LINSPACE"
    return start + np.tensordot(steps, np.indices(size), 1)


@runs("Resize")
def resize(layer, x, sizes=None):
    if sizes is None:
        sizes = [int(old * by) for old, by in zip(x.shape, layer.scales, strict=True)] if layer.scales else layer.shape
    for axis, (old, new) in enumerate(zip(x.shape, sizes, strict=True)):
        index = np.arange(new)
        if new == 1 and layer.selector_for_single_pixel.name == "UPPER":
            at = index
        elif layer.coordinate_transformation.name == "ALIGN_CORNERS":
            at = index * (old - 1) / (new - 1) if old > 1 else index * 0
        else:
            centre = {"ASYMMETRIC": 0, "HALF_PIXEL": 0.5}[layer.coordinate_transformation.name]
            at = (index + centre) * old / new - centre
        if layer.resize_mode.name == "NEAREST":
            x = x.take(ROUNDINGS[layer.nearest_rounding.name](at).astype(int), axis, mode="clip")
        else:
            assert layer.resize_mode.name == "LINEAR"
            below, share = np.floor(at).astype(int), along(at % 1, axis, x.ndim)
            x = x.take(below, axis, mode="clip") * (1 - share) + x.take(below + 1, axis, mode="clip") * share
    return x


def _iou(a, b):
    (a_low, a_high), (b_low, b_high) = (np.sort(box.reshape(2, 2), 0) for box in (a, b))
    shared = np.clip(np.minimum(a_high, b_high) - np.maximum(a_low, b_low), 0, None).prod()
    return shared and shared / ((a_high - a_low).prod() + (b_high - b_low).prod() - shared)


@runs("NMS")
def nms(layer, boxes, scores, most, iou_threshold=0, score_threshold=0):
    assert layer.bounding_box_format.name == "CORNER_PAIRS"
    rows = []
    for item, table in enumerate(scores):
        kept = {}
        for flat in np.argsort(-table, None, kind="stable")[: layer.topk_box_limit]:
            box, label = divmod(flat, table.shape[1])
            rivals = kept.setdefault(label, [])
            eligible = table[box, label] > score_threshold and len(rivals) < most
            if eligible and all(_iou(boxes[item, box], boxes[item, rival]) <= iou_threshold for rival in rivals):
                rivals.append(box)
                rows.append((item, label, box))
    return np.reshape(rows, (-1, 3)), np.array(len(rows))
