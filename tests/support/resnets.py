"""ResNets as torchvision, IBN-Net and fast-reid lay them out. Import it once PyTorch is known to exist."""

import torch
from torch import nn

MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


class HalfInstanceNorm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.IN, self.BN = nn.InstanceNorm2d(width // 2, affine=True), nn.BatchNorm2d(width // 2)

    def forward(self, x):
        first, second = x.chunk(2, 1)
        return torch.cat([self.IN(first), self.BN(second)], 1)


class Block(nn.Module):
    def __init__(self, width, planes, stride, deep, ibn):
        super().__init__()
        steps = (
            [(planes, 1, 1), (planes, 3, stride), (4 * planes, 1, 1)] if deep else [(planes, 3, stride), (planes, 3, 1)]
        )
        self.count, self.width = len(steps), width
        for number, (out, size, step) in enumerate(steps, 1):
            self.add_module(f"conv{number}", nn.Conv2d(self.width, out, size, step, size // 2, bias=False))
            self.add_module(f"bn{number}", (HalfInstanceNorm if (ibn, number) == ("a", 1) else nn.BatchNorm2d)(out))
            self.width = out
        self.downsample = nn.Identity()
        if stride > 1 or width != self.width:
            self.downsample = nn.Sequential(nn.Conv2d(width, out, 1, stride, bias=False), nn.BatchNorm2d(out))
        self.IN = nn.InstanceNorm2d(out, affine=True) if ibn == "b" else nn.Identity()

    def forward(self, x):
        y = x
        for number in range(1, self.count + 1):
            y = getattr(self, f"bn{number}")(getattr(self, f"conv{number}")(y.relu() if number > 1 else y))
        return self.IN(y + self.downsample(x)).relu()


class ResNet(nn.Sequential):
    def __init__(self, depth=18, ibn="", padded=False, last_stride=1):
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.InstanceNorm2d(64, affine=True) if ibn == "b" else nn.BatchNorm2d(64)
        self.relu = nn.ReLU()
        self.maxpool = nn.MaxPool2d(3, 2, 1) if padded else nn.MaxPool2d(3, 2, ceil_mode=True)
        width = 64
        for stage, count in enumerate({18: (2, 2, 2, 2), 50: (3, 4, 6, 3)}[depth]):
            blocks = []
            for index in range(count):
                applies = {"": False, "a": stage < 3, "b": stage < 2 and index == count - 1}[ibn]
                stride = 1 if index else (1, 2, 2, last_stride)[stage]
                blocks.append(Block(width, 64 << stage, stride, depth == 50, ibn * applies))
                width = blocks[-1].width
            self.add_module(f"layer{stage + 1}", nn.Sequential(*blocks))


def randomized(module):
    """In eval mode, with weights that keep the signal alive and norms that are no identity."""
    generator = torch.Generator().manual_seed(0)
    for key, tensor in module.state_dict().items():
        if tensor.dim() > 1:
            bound = (4 / tensor[0].numel()) ** 0.5
            tensor.uniform_(-bound, bound, generator=generator)
        elif tensor.is_floating_point():
            tensor.uniform_(*((0.6, 1.2) if key.endswith(("weight", "var")) else (-0.2, 0.2)), generator=generator)
    return module.eval()


@torch.no_grad()
def feature_map(backbone, images):
    mean, std = (torch.tensor(values).view(1, 3, 1, 1) for values in (MEAN, STD))
    return backbone((torch.from_numpy(images) - mean) / std)
