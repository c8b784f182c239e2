"""Published models: how to recognise their weights, and what their authors' programs do around the network."""

from collections.abc import Callable

from netferry.errors import BadUsage, nearest
from netferry.options import ReadOptions
from netferry.presets import classifiers, detectors, faces, images, people, text
from netferry.presets.row import Preset
from netferry.system import checksums
from netferry.system.files import File

NONE = "none"
FAMILIES = {
    "Detectors": detectors.ROWS,
    "Faces": faces.ROWS,
    "People and poses": people.ROWS,
    "Text and codes": text.ROWS,
    "Image to image": images.ROWS,
    "Classifiers": classifiers.ROWS,
}
PRESETS = {preset.name: preset for rows in FAMILIES.values() for preset in rows}


def named(name: str | None) -> Preset | None:
    """What `--preset` means."""
    if name is None or name == NONE:
        return None
    if name not in PRESETS:
        meant = nearest(name, [NONE, *PRESETS])
        cure = f"Did you mean --preset {meant}?" if meant else f"Choose from {', '.join(sorted(PRESETS))}"
        raise BadUsage(f"there is no preset {name!r}", cure)
    return PRESETS[name]


def name_of(options: ReadOptions) -> str | None:
    return None if options.preset == NONE else options.preset


def of_size(weights: File) -> list[Preset]:
    return [preset for preset in PRESETS.values() if weights.size in preset.files.values()]


def recognised(weights: File, meanwhile: Callable[[], object] = lambda: None) -> Preset | None:
    """Only a file that has a published one's size is read. `meanwhile` is work that can be done while it is hashed."""
    candidates = of_size(weights)
    if not candidates or weights.path is None:
        return None
    wait = checksums.start(weights.path)
    meanwhile()
    checksum = wait()
    return next((preset for preset in candidates if checksum in preset.files), None)
