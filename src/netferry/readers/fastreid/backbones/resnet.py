"""ResNet, with IBN-a, IBN-b, SE and non-local blocks; its variant for distillation; and ResNeXt."""

from dataclasses import dataclass, replace

from netferry.errors import Location, here, warn
from netferry.ir import Node
from netferry.readers.fastreid.blocks import ibn, non_local, squeeze_excite
from netferry.readers.fastreid.modules import Module, conv, conv_norm, instance_norm, max_pool, module, norm, relu
from netferry.readers.fastreid.settings import Settings

Place = tuple[int, int]  # A block's stage and its index there, from 0.
_NONE = (0, 0, 0, 0)


@dataclass(frozen=True)
class Plan:
    blocks: tuple[int, ...]
    non_local: tuple[int, ...] = _NONE  # How many of each stage's last blocks are followed by one.
    bottleneck: bool = True
    groups: int = 1
    ibn_a_stages: int = 3
    ibn_b: bool = False
    se: bool = False
    last_stride: int = 1
    padded_stem: bool = False
    late_relu: bool = False  # A block's last ReLU belongs to the next.

    def places(self, stage: int) -> list[Place]:
        return [(stage, index) for index in range(self.blocks[stage])]


_RESNETS = {
    "18x": Plan((2, 2, 2, 2), bottleneck=False),
    "34x": Plan((3, 4, 6, 3), bottleneck=False),
    "50x": Plan((3, 4, 6, 3), (0, 2, 3, 0)),
    "101x": Plan((3, 4, 23, 3), (0, 2, 9, 0)),
}
_RESNEXTS = {
    depth: Plan(_RESNETS[depth].blocks, (0, 2, 3, 0), groups=32, ibn_a_stages=4, padded_stem=True)
    for depth in ("50x", "101x")
}


def plan_for(m: Module, settings: Settings, depths: dict[str, Plan] = _RESNETS) -> Plan:
    plan = settings.backbone.choice("DEPTH", "50x", depths)
    padded = plan.padded_stem or settings.as_trained or m.state.bare
    if m.state.from_zoo and not padded:
        cause = "the keys are the model zoo's, whose files were trained before the stem's pooling changed"
        cure = "This is the network that fast-reid runs today: use --dialect fastreid-2020 for the one that was trained"
        warn(cause, cure, Location(here().file))
    ibn_b = m.state.has(r"\.\d+\.IN\.weight$")  # No config can ask for it.
    ibn_a = settings.with_ibn and (not ibn_b or m.state.has(r"\.bn1\.IN\."))
    return replace(
        plan,
        non_local=plan.non_local if settings.with_nl else _NONE,
        ibn_a_stages=plan.ibn_a_stages if ibn_a else 0,
        ibn_b=ibn_b,
        se=settings.with_se and plan.groups == 1,
        last_stride=settings.last_stride,
        padded_stem=padded,
    )


def stem(conv1: Module, bn1: Module, pool: Module, x: Node, plan: Plan) -> Node:
    x = (instance_norm if plan.ibn_b else norm)(bn1, conv(conv1, x, 64, 7, 2))
    return max_pool(pool, relu(x), plan.padded_stem)


@module("ResidualBlock")
def block(m: Module, x: Node, plan: Plan, place: Place) -> Node:
    stage, index = place
    planes, stride = 64 << stage, 1 if index else (1, 2, 2, plan.last_stride)[stage]
    bn1 = ibn if stage < plan.ibn_a_stages else norm
    if plan.late_relu and place != (0, 0):
        x = relu(x)
    if plan.bottleneck:
        width = planes if plan.groups == 1 else 2 * planes
        y = relu(bn1(m / "bn1", conv(m / "conv1", x, width)))
        y = relu(norm(m / "bn2", conv(m / "conv2", y, width, 3, stride, plan.groups)))
        y = norm(m / "bn3", conv(m / "conv3", y, 4 * planes))
    else:
        y = relu(bn1(m / "bn1", conv(m / "conv1", x, planes, 3, stride)))
        y = norm(m / "bn2", conv(m / "conv2", y, planes, 3))
    y = squeeze_excite(m / "se", y) if plan.se else y
    if stride != 1 or x.shape[1] != y.shape[1]:
        x = (m / "downsample").gives(conv_norm(m / "downsample", 0, x, y.shape[1], 1, stride))
    y += x
    if plan.ibn_b and stage < 2 and index == plan.blocks[stage] - 1:
        y = instance_norm(m / "IN", y)
    return y if plan.late_relu else relu(y)


def run(m: Module, x: Node, plan: Plan, places: list[Place]) -> Node:
    """A sequence of blocks."""
    for child, place in enumerate(places):
        x = block(m / child, x, plan, place)
    return m.gives(x)


@module("ResNet")
def _network(m: Module, x: Node, plan: Plan) -> Node:
    x = stem(m / "conv1", m / "bn1", m / ("maxpool" if plan.groups == 1 else "maxpool1"), x, plan)
    for stage, count in enumerate(plan.blocks):
        layer, plain = m / f"layer{stage + 1}", count - plan.non_local[stage]
        for index in range(count):
            x = block(layer / index, x, plan, (stage, index))
            x = non_local(m / f"NL_{stage + 1}" / (index - plain), x) if index >= plain else x
        layer.gives(x)
    return relu(x) if plan.late_relu else x


def build(m: Module, x: Node, settings: Settings) -> Node:
    return _network(m, x, plan_for(m, settings))


def build_distilled(m: Module, x: Node, settings: Settings) -> Node:
    return _network(m, x, replace(plan_for(m, settings), non_local=_NONE, late_relu=True))


def build_resnext(m: Module, x: Node, settings: Settings) -> Node:
    return _network(m, x, plan_for(m, settings, _RESNEXTS))
