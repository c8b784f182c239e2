"""The source model as every command loads it."""

from dataclasses import replace
from functools import partial

from netferry import catalog, presets
from netferry.errors import Error
from netferry.options import Names, PathLike, ReadOptions
from netferry.presets.row import Preset
from netferry.readers import detect, loading
from netferry.readers.base import ModelFiles
from netferry.system.files import File, files_read


def locate_source(model: PathLike, weights: PathLike | None, options: ReadOptions) -> ModelFiles:
    files = loading.locate(model, weights)
    if not options.tuned:
        return files
    from netferry.targets.torch.tuned import with_tuned

    return replace(files, retrain=partial(with_tuned, path=options.tuned, is_cut=bool(options.outputs)))


def _with_preset(files: ModelFiles, options: ReadOptions, preset: Preset | None) -> ReadOptions:
    if not preset:
        return options
    dialect = preset.dialect if preset.dialect in catalog.SOURCES[files.format].dialects else None
    return replace(options, preset=preset.name, dialect=options.dialect or dialect)


def _with_kept_classes(files: ModelFiles, options: ReadOptions, names: Names | None) -> loading.Loaded:
    from netferry.commands import kept_classes

    whole = _read(files, replace(options, keep_classes=(), classes=None, tuned=None))
    options, kept_names = kept_classes.resolved(whole.network, options, names)
    return replace(_read(files, options), kept_names=kept_names)


def read_source(files: ModelFiles, options: ReadOptions, names: Names | None = None) -> loading.Loaded:
    """With the preset that the options name, or else the one that its weights are recognised as.

    `names` are those of the classes, which `--keep-classes` may use.
    """

    def read_with(preset: Preset | None) -> loading.Loaded:
        settled = _with_preset(files, options, preset)
        return _with_kept_classes(files, settled, names) if options.keep_classes else _read(files, settled)

    if options.preset:
        return read_with(presets.named(options.preset))
    preset = presets.recognised(files.weights or files.model, meanwhile=detect.reader(files.format).imported)
    if preset or files.weights:
        return read_with(preset)
    with files_read() as read:  # Some models name their own weights, so only reading them finds those.
        earlier = set(read)
        loaded = read_with(None)
        found = map(presets.recognised, map(File.at, sorted(read - earlier)))
    return read_with(preset) if (preset := next(filter(None, found), None)) else loaded


def _read(files: ModelFiles, options: ReadOptions) -> loading.Loaded:
    try:
        return loading.read(files, options)
    except Error as error:
        from netferry.commands import advice

        raise advice.advised(error, files, options) from None


def load_source(
    model: PathLike,
    weights: PathLike | None,
    options: ReadOptions,
    names: Names | None = None,
    *,
    needs_weights: bool = True,
) -> loading.Loaded:
    return read_source(replace(locate_source(model, weights, options), needs_weights=needs_weights), options, names)
