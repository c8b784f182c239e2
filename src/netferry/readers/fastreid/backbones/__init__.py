"""The backbones, one per file, by the names that configs give them."""

from collections.abc import Callable

from netferry.ir import Node
from netferry.readers.fastreid.backbones import mobilenet, osnet, repvgg, resnest, resnet, shufflenet, vit
from netferry.readers.fastreid.modules import Module
from netferry.readers.fastreid.settings import Settings

BACKBONES: dict[str, Callable[[Module, Node, Settings], Node]] = {
    "build_resnet_backbone": resnet.build,
    "build_resnet_backbone_distill": resnet.build_distilled,
    "build_resnext_backbone": resnet.build_resnext,
    "build_resnest_backbone": resnest.build,
    "build_osnet_backbone": osnet.build,
    "build_shufflenetv2_backbone": shufflenet.build,
    "build_mobilenetv2_backbone": mobilenet.build,
    "build_repvgg_backbone": repvgg.build,
    "build_vit_backbone": vit.build,
}
