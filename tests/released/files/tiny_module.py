"""A network converted by netferry. `load()` returns it with its weights, in eval mode.

`INPUTS` and `OUTPUTS` give the shape and type of what it takes and returns, in order. None stands for any size.
"""

from pathlib import Path

import torch
from safetensors.torch import load_model
from torch import nn
from torch.nn import functional as F

INPUTS = {
    # NCHW, RGB, values from 0 to 1
    "input": ((None, 3, 32, 32), torch.float32),
}
OUTPUTS = {
    # [image, box, (x1, y1, x2, y2)] as fractions of the input's size, not clipped
    "boxes": ((None, 128, 4), torch.float32),
    # [image, box, class]
    "scores": ((None, 128, 2), torch.float32),
}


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
        yolo_5_mul = torch.exp(yolo_5_reshape[:, :, :, 2:4]) * self.yolo_5_constant
        x = torch.sigmoid(yolo_5_reshape[:, :, :, :2]) + self.yolo_5_constant_1
        yolo_5_div = x / self.yolo_5_constant_2
        x = yolo_5_div + yolo_5_mul * 0.5
        x = torch.cat([yolo_5_div + yolo_5_mul * -0.5, x], dim=3)
        boxes = x.reshape(batch, 128, 4)
        return boxes, scores


def load(weights=None):
    """The network in eval mode. By default its weights are the .safetensors file beside this one."""
    net = Net()
    load_model(net, weights or Path(__file__).with_suffix(".safetensors"))
    return net.eval()
