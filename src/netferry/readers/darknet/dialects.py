"""The programs that read cfgs, how they differ, and how the files tell which one they were made for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from netferry.errors import Error
from netferry.formats import cfg


@dataclass(frozen=True)
class Dialect:
    """`reason` says why it was chosen, unless the user chose it. The others follow AlexeyAB's wherever they can."""

    name: str
    title: str
    epsilon: float | None = 1e-5  # With None, batch norm divides by sqrt(variance) + 1e-6.
    samples: bool = False  # Its [shortcut] adds maps of different sizes.
    activations: tuple[str, ...] = ()  # For a project in PyTorch: the ones that it computes.
    has_long_counter: bool = False  # Whatever the weights' header says.
    in_opencv: bool = False  # OpenCV drops what a [route]'s groups leave over, and weights that no layer takes.
    reason: str = ""

    @property
    def is_pytorch(self) -> bool:
        return bool(self.activations)

    def chosen_because(self, reason: str) -> "Dialect":
        return replace(self, reason=reason)


_IN_PYTORCH = ("linear", "none", "leaky", "mish")
ALEXEYAB = Dialect("alexeyab", "AlexeyAB's Darknet")
PJREDDIE = Dialect("pjreddie", "pjreddie's Darknet", None, samples=True)
ALEXEYAB_2019 = Dialect("alexeyab-2019", "AlexeyAB's Darknet of 2019", None, samples=True)
ULTRALYTICS = Dialect("ultralytics", "ultralytics' yolov3", 1e-4, activations=(*_IN_PYTORCH, "swish"))
YOLOR = Dialect(
    "pytorch-yolov4", "PyTorch_YOLOv4 or YOLOR", 1e-4, activations=(*_IN_PYTORCH, "swish", "silu", "logistic")
)
SPURSLIPU = Dialect("spurslipu", "SpursLipu's toolkit", activations=(*_IN_PYTORCH, "relu", "relu6", "h_swish"))
_CHOICES = {dialect.name: dialect for dialect in (ALEXEYAB, PJREDDIE, YOLOR)}

# The sections and activations that only one of them has.
OWNERS = {
    **dict.fromkeys(("[deconvolutional]", "[l2norm]", "[logistic]"), PJREDDIE),
    **dict.fromkeys(("[implicit_add]", "[implicit_mul]", "[shift_channels]", "[control_channels]"), YOLOR),
    **dict.fromkeys(("[route_lhalf]", "activation=silu"), YOLOR),
    **dict.fromkeys(("[depthwise]", "[se]", "activation=h_swish"), SPURSLIPU),
}
ALEXEYAB_SECTIONS = {
    "implicit", "local_avgpool", "reorg3d", "scale_channels", "sam", "Gaussian_yolo", "empty", "contrastive",
}  # fmt: skip
ALEXEYAB_ACTIVATIONS = {
    "revleaky", "relu6", "swish", "mish", "hard_mish", "gelu", "normalize_channels", "normalize_channels_softmax",
    "normalize_channels_softmax_maxval",
}  # fmt: skip
_ALEXEYAB_KEYS = {
    "antialiasing", "bin_output", "cbn", "dilation", "group_id", "letter_box", "maxpool_depth", "new_coords",
    "scale_x_y", "share_index", "stride_x", "stride_y", "weights_type",
}  # fmt: skip


class OtherDialect(Error):
    """Building has shown that the files are another dialect's."""

    def __init__(self, dialect: Dialect) -> None:
        super().__init__(dialect.reason)
        self.dialect = dialect


def _activation(section: cfg.Section) -> str:
    return section.entries["activation"].value if "activation" in section.entries else ""


def chosen(sections: Sequence[cfg.Section], names: Sequence[str], given: str | None, keys: Sequence[str]) -> Dialect:
    """`names` are the sections' long names, and `keys` those of a checkpoint."""
    if given:
        return _CHOICES[given]
    signs = [*(f"[{name}]" for name in names), *(f"activation={_activation(section)}" for section in sections)]
    if any(name == "reorg" and "extra" in section.entries for name, section in zip(names, sections, strict=True)):
        return PJREDDIE.chosen_because("only that has `extra` in [reorg]")
    if sign := next((sign for sign in signs if sign in OWNERS), None):
        return OWNERS[sign].chosen_because(f"only that has {sign}")
    if any(".batch_norm_" in key for key in keys):  # Until mid-2019, when it had PyTorch's own epsilon.
        return replace(ULTRALYTICS, epsilon=1e-5).chosen_because("the weights are an early PyTorch checkpoint")
    return ULTRALYTICS.chosen_because("the weights are a PyTorch checkpoint") if keys else ALEXEYAB


def sampling(sections: Sequence[cfg.Section], *, may_be_pjreddie: bool) -> Dialect:
    """For a [shortcut] of unequal sizes, on which AlexeyAB's Darknet has stopped since January 2020."""
    needs_alexeyab = any(
        section.name in ALEXEYAB_SECTIONS
        or _activation(section) in ALEXEYAB_ACTIVATIONS
        or not _ALEXEYAB_KEYS.isdisjoint(section.entries)
        or ("from" in section.entries and "," in section.entries["from"].value)
        for section in sections
    )
    dialect = PJREDDIE if may_be_pjreddie and not needs_alexeyab else ALEXEYAB_2019
    return dialect.chosen_because("a [shortcut] adds maps of different sizes, which AlexeyAB's Darknet now refuses")
