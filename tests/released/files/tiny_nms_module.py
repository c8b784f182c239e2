"""A network converted by netferry. `load()` returns it with its weights, in eval mode.

`INPUTS` and `OUTPUTS` give the shape and type of what it takes and returns, in order. None stands for any size.
"""

import re
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional as F

INPUTS = {
    # NCHW, RGB, values from 0 to 1
    "input": ((None, 3, 32, 32), torch.float32),
}
OUTPUTS = {
    # rows of (image, label, score, x1, y1, x2, y2), corners as fractions of the input's size, zero-padded
    "detections": ((None, 300, 7), torch.float32),
}


@torch.no_grad()
def suppress(boxes, scores, score_threshold, iou_threshold, limit, eta=1.0):
    """Non-maximum suppression: which of boxes [N, K, 4] survive for each class of scores [N, C, K], as a mask."""
    kept = torch.zeros_like(scores, dtype=torch.bool)
    candidates = scores > score_threshold
    areas = (boxes[..., 2:] - boxes[..., :2]).prod(2)
    for image, label in candidates.any(2).nonzero().tolist():
        waiting = candidates[image, label].nonzero()[:, 0]
        waiting = waiting[scores[image, label, waiting].argsort(descending=True, stable=True)]
        worst = scores.new_zeros(len(waiting))
        threshold = scores.new_tensor(iou_threshold)
        for _ in range(limit):
            if not len(waiting):
                break
            best, waiting = waiting[0], waiting[1:]
            kept[image, label, best] = True
            if eta < 1 and threshold > 0.5:
                threshold = threshold * eta
            box, others = boxes[image, best], boxes[image, waiting]
            sides = torch.minimum(box[2:], others[:, 2:]) - torch.maximum(box[:2], others[:, :2])
            shared = sides.clamp(min=0).prod(1)
            overlap = shared / (areas[image, best] + areas[image, waiting] - shared)
            worst = torch.maximum(worst[1:], torch.where(shared > 0, overlap, 0))
            waiting, worst = waiting[worst <= threshold], worst[worst <= threshold]
    return kept


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolutional_0 = nn.Conv2d(3, 6, 3, stride=2, padding=1, bias=False)
        self.convolutional_0_norm = nn.BatchNorm2d(6)
        self.convolutional_1 = nn.Conv2d(6, 6, 3, padding=1, bias=False)
        self.convolutional_1_norm = nn.BatchNorm2d(6)
        self.maxpool_3 = nn.MaxPool2d(2, stride=2, ceil_mode=True)
        self.convolutional_4 = nn.Conv2d(6, 14, 1)
        self.register_buffer("yolo_5_constant", torch.zeros((2, 2)))
        self.register_buffer("yolo_5_constant_1", torch.zeros((1, 64, 1, 2)))
        self.register_buffer("yolo_5_constant_2", torch.zeros((2,)))
        self.register_buffer("detections_constant", torch.zeros((2,)))

    def forward(self, input):
        batch = input.shape[0]
        x = self.convolutional_0(input)
        x = self.convolutional_0_norm(x)
        convolutional_0 = F.leaky_relu(x, 0.1)
        x = self.convolutional_1(convolutional_0)
        x = self.convolutional_1_norm(x)
        x = F.mish(x)  # convolutional_1
        x = x + convolutional_0  # shortcut_2
        x = self.maxpool_3(x)
        x = self.convolutional_4(x)
        yolo_5_reshape = x.permute(0, 2, 3, 1).reshape(batch, 64, 2, 7)
        x = torch.sigmoid(yolo_5_reshape[:, :, :, 4:5])
        x = torch.sigmoid(yolo_5_reshape[:, :, :, 5:]) * x
        scores = x.reshape(batch, 128, 2)
        detections_range = torch.arange(batch, dtype=torch.float32, device=input.device)
        yolo_5_mul = torch.exp(yolo_5_reshape[:, :, :, 2:4]) * self.yolo_5_constant
        x = torch.sigmoid(yolo_5_reshape[:, :, :, :2]) + self.yolo_5_constant_1
        yolo_5_div = x / self.yolo_5_constant_2
        x = yolo_5_div + yolo_5_mul * 0.5
        x = torch.cat([yolo_5_div + yolo_5_mul * -0.5, x], dim=3)
        boxes = x.reshape(batch, 128, 4)
        detections_transpose = scores.permute(0, 2, 1)
        x = suppress(boxes, detections_transpose, score_threshold=0.02, iou_threshold=0.45, limit=300)
        x = torch.where(x, detections_transpose, -32768.0)
        detections_pad = F.pad(x.flatten(1), (0, 300), value=-32768.0)
        detections_topk = detections_pad.argsort(dim=1, descending=True, stable=True).narrow(1, 0, 300)
        detections_reshape = detections_pad.gather(1, detections_topk).reshape(batch, 300, 1)
        detections_greater = detections_reshape > -32768.0
        detections_select = torch.where(detections_greater, detections_topk.reshape(batch, 300, 1), 0)
        detections_div = torch.div(detections_select, 128, rounding_mode="trunc")
        x = (detections_select - detections_div * 128).expand(batch, 300, 4)
        detections_gatheralong = boxes.gather(1, x)
        x = self.detections_constant[detections_div]
        x = torch.cat(
            [detections_range.reshape(batch, 1, 1).expand(batch, 300, 1), x, detections_reshape,
            detections_gatheralong], dim=2
        )
        return torch.where(detections_greater, x, 0.0)


def load(weights=None):
    """The network in eval mode, with the .safetensors file beside this one, or with tuned weights.

    Those may come from a module with another head or other preprocessing: such constants stay this module's own.
    """
    net, own = Net(), Path(__file__).with_suffix(".safetensors")
    state = load_file(weights or own)
    if weights and own.exists():
        is_fixed = re.compile(r"_constant(_\d+)?$|^preprocessed_").search
        state = {name: tensor for name, tensor in state.items() if not is_fixed(name)}
        state.update((name, tensor) for name, tensor in load_file(own).items() if is_fixed(name))
    missing, surplus = net.load_state_dict(state, strict=False)
    places = {name: tensor.data_ptr() for name, tensor in net.state_dict().items()}
    filled = {places.get(name) for name in state}  # A shared tensor is stored under one of its names.
    if wrong := surplus + [name for name in missing if places[name] not in filled]:
        raise RuntimeError(f"these weights are another network's: they differ in {wrong}")
    return net.eval()
