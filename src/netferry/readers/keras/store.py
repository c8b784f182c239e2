"""Which stored tensors belong to which layer. Their shapes are checked when the layer is built."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from netferry.errors import Error, Location, counted
from netferry.formats.keras_file import Named, Stored
from netferry.ir import Weights
from netferry.readers.keras.config import MODELS, Layer

MISFIT = "Check that the weights and the architecture are of one model"
RECURRENT = ("LSTM", "GRU", "SimpleRNN")
_STATISTICS = ("moving_mean", "moving_variance", "mean", "variance", "count")  # Training does not change them.
_ROLES = {
    r"Dense|Conv[123]D(Transpose)?|DepthwiseConv[12]D": ("kernel", "bias"),
    r"SeparableConv[12]D": ("kernel", "pointwise_kernel", "bias"),
    "BatchNormalization": ("gamma", "beta", "moving_mean", "moving_variance"),
    "(Layer|Group)Normalization": ("gamma", "beta"),
    "Normalization": ("mean", "variance", "count"),
    "PReLU": ("alpha",),
    "|".join(RECURRENT): ("kernel", "recurrent_kernel", "bias"),
}
_KNOWN_ROLES = {role for listed in _ROLES.values() for role in listed}
_SWITCHES = {"bias": "use_bias", "gamma": "scale", "beta": "center"}
_Slot = tuple[Layer, str]


def roles(layer: Layer) -> list[str]:
    """Its own weights, in their stored order."""
    if layer.is_operation or (layer.kind == "Normalization" and layer.config.get("mean") is not None):
        return []
    listed = next((listed for pattern, listed in _ROLES.items() if re.fullmatch(pattern, layer.kind)), ())
    return [role for role in listed if layer.config.get(_SWITCHES.get(role, ""), True)]


def _slots(layer: Layer) -> list[_Slot]:
    return [(each, role) for each in layer.walk() for role in roles(each)]


def _by_trainability(layer: Layer, major: int) -> tuple[list[_Slot], list[_Slot]]:
    """An HDF5 group has the trainable weights first, and then the others."""
    trained = [(layer, role) for role in roles(layer) if role not in _STATISTICS]
    others = [(layer, role) for role in roles(layer) if role in _STATISTICS]
    for inner in layer.inner:
        first, second = _by_trainability(inner, major)
        trained, others = trained + first, others + second
    if layer.config.get("trainable", True):
        return trained, others
    return [], _slots(layer) if major > 2 else trained + others


def _parts(name: str) -> tuple[list[str], str]:
    """The scopes in a weight's name, less a recurrent layer's cell, and its role."""
    *scopes, last = name.partition(":")[0].split("/")
    role = re.sub(r"^depthwise_|_\d+$", "", last)
    return [scope for scope in scopes if not re.fullmatch(r"(lstm|gru|simple_rnn)_cell(_\d+)?", scope)], role


def _scopes(layer: Layer, own: Sequence[str] = ()) -> Iterator[tuple[Layer, Sequence[str]]]:
    """Each layer with the names that its weights may be under."""
    yield layer, (*own, layer.name)
    for inner, side in zip(layer.inner, itertools.cycle(("forward", "backward")), strict=False):
        sided = f"{side}_{inner.name}"
        wrapped = {"TimeDistributed": [layer.name], "Bidirectional": [f"{layer.name}/{sided}", sided]}
        yield from _scopes(inner, wrapped.get(layer.kind, ()))


def _by_name(layer: Layer, tensors: Named) -> dict[_Slot, int]:
    """The place of each weight that its name identifies."""
    whole: dict[tuple[str, str], list[int]] = defaultdict(list)
    endings: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index, (name, _) in enumerate(tensors):
        scopes, role = _parts(name[:1000])
        for start in range(len(scopes)):
            (endings if start else whole)["/".join(scopes[start:]), role].append(index)
    found = {}
    for each, names in _scopes(layer):
        for role in roles(each):
            places = (table.get((name, role), []) for name in names for table in (whole, endings))
            if len(first := next(filter(None, places), [])) == 1:
                found[each, role] = first[0]
    uses = Counter(found.values())
    return {slot: index for slot, index in found.items() if uses[index] == 1}


def snake_case(kind: str) -> str:
    return re.sub("([a-z])([A-Z])", r"\1_\2", re.sub("(.)([A-Z][a-z]+)", r"\1_\2", kind)).lower()


def _folders(layer: Layer, path: str, listing: str) -> Iterator[tuple[Layer, str]]:
    """Where a `.weights.h5` has each layer: under its class and its place among those of that class."""
    yield layer, f"{path}cell/" if layer.kind in RECURRENT else path
    if layer.kind not in MODELS:
        names = ["layer"] if len(layer.inner) == 1 else ["forward_layer", "backward_layer"]
        for inner, name in zip(layer.inner, names, strict=False):
            yield from _folders(inner, f"{path}{name}/", listing)
        return
    seen: Counter[str] = Counter()
    for inner in (inner for inner in layer.inner if not inner.is_operation):
        name = snake_case(inner.kind)
        yield from _folders(inner, f"{path}{listing}/{name}{f'_{seen[name]}' if seen[name] else ''}/", listing)
        seen[name] += 1


class Store:
    """A misfit is raised when its layer is built, so that the first layer to differ is the one that is named."""

    def __init__(self, model: Layer, stored: Stored, major: int, is_known: Callable[[Layer], bool]) -> None:
        self._file, self._major, self._is_known = stored.file, major, is_known
        self._tensors: dict[_Slot, Weights] = {}
        self._misfits: dict[Layer, str] = {}
        self._spare = ""
        if stored.groups is not None:
            self._pair_groups(model, stored.groups)
        elif stored.paths is not None:
            self._pair_paths(model, stored.paths)
        else:
            self._pair_names(model, stored.named or [])

    def _has_unknown(self, layer: Layer) -> bool:
        """Whether it may have weights that its config does not tell of."""
        return not all(map(self._is_known, layer.walk()))

    def _pair_names(self, model: Layer, tensors: Named) -> None:
        places = _by_name(model, tensors)
        self._tensors |= {slot: tensors[index][1] for slot, index in places.items()}
        spare = set(range(len(tensors))).difference(places.values())
        self._spare = tensors[min(spare)][0] if spare and not self._has_unknown(model) else ""

    def _pair_paths(self, model: Layer, paths: Mapping[str, Weights]) -> None:
        older = "_layer_checkpoint_dependencies"
        listing = older if any(path.startswith(older) for path in paths) else "layers"
        spare, unknown = dict.fromkeys(path for path in paths if path.startswith(f"{listing}/")), []
        for layer, folder in _folders(model, "", listing):
            if not self._is_known(layer):
                unknown.append(folder)
            for index, role in enumerate(roles(layer)):
                if (path := f"{folder}vars/{index}") in paths:
                    self._tensors[layer, role] = paths[path]
                    spare.pop(path, None)
            if f"{folder}vars/{len(roles(layer))}" in paths:
                self._misfits[layer] = f"it has {counted(len(roles(layer)), 'weight')}, and the file has more for it"
        self._spare = next((path for path in spare if not path.startswith(tuple(unknown))), "")

    def _pair_groups(self, model: Layer, groups: Mapping[str, Named]) -> None:
        """By order, as Keras does: another run of the same script gives the layers other names."""
        weighted = [each for each in model.inner if _slots(each) or (each.name in groups and self._has_unknown(each))]
        for layer, tensors in zip(weighted, groups.values(), strict=False):
            self._pair_group(layer, tensors)
        self._spare = next(iter(list(groups)[len(weighted) :]), "")

    def _pair_group(self, layer: Layer, tensors: Named) -> None:
        slots = list(itertools.chain(*_by_trainability(layer, self._major)))
        # The order depends on which models were frozen, which Keras did not always store. Names do not.
        places = _by_name(layer, tensors) if layer.inner else {}
        if len(places) == len(slots) and (len(slots) == len(tensors) or self._has_unknown(layer)):
            self._tensors |= {slot: tensors[index][1] for slot, index in places.items()}
            return
        misfit = ""
        for (_, role), (name, _) in zip(slots, tensors, strict=False):
            if not misfit and _parts(name)[1] in _KNOWN_ROLES - {role}:
                misfit = f"the file has {name[:200]} where {layer.name} needs a {role}"
        if len(slots) != len(tensors):
            misfit = f"{layer.name} has {counted(len(slots), 'weight')}, and the file has {len(tensors)} in its place"
        self._misfits |= dict.fromkeys(layer.walk() if misfit else (), misfit)
        self._tensors |= {slot: tensor for slot, (_, tensor) in zip(slots, tensors, strict=False)}

    def take(self, layer: Layer, role: str) -> Weights:
        if layer in self._misfits:
            raise Error(self._misfits[layer], MISFIT)
        if (layer, role) not in self._tensors:
            raise Error(f"the weights file has no {role} for it", MISFIT)
        return self._tensors[layer, role]

    def require_all_used(self) -> None:
        if self._spare:
            cause = f"it has weights for {self._spare[:200]}, and the architecture has no layer for them"
            raise Error(cause, MISFIT, Location(self._file.name))
