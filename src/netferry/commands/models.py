"""A source model or an artefact, opened for `run` and `evaluate`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from netferry import catalog, presets, targets
from netferry.commands import advice, normalization
from netferry.commands.source import load_source
from netferry.errors import Error, Location, at, require, warn
from netferry.inference import classes
from netferry.inference.feeds import image_input
from netferry.inference.names import fitted_names, own_names
from netferry.inference.session import Runnable, of_network
from netferry.ir import Input, InputMeaning, Shape, is_open, metadata, shape_text
from netferry.options import (
    SUPPRESSION,
    PathLike,
    ReadOptions,
    WriteOptions,
    changed,
    checked_path,
    flag,
)
from netferry.readers import detect, loading, preprocessing
from netferry.readers.inputs import require_known
from netferry.system import checksums, memory
from netferry.system.files import File
from netferry.targets import companions
from netferry.targets.base import RunOptions, TensorSpec

_WHILE_RUNNING = ("input_shape", *SUPPRESSION)  # The options that do not change the network.
_FEEDING = ("mean", "std", "scale", "channels")


def _at_published_size(loaded: loading.Loaded) -> loading.Loaded:
    """Some files declare a size that only holds a place, as their authors' programs set another for each image."""
    options, preset = loaded.options, presets.named(loaded.options.preset)
    if not preset or options.input_shape or options.inputs:
        return loaded
    if loaded.network.inputs[image_input(loaded.network.inputs)].shape[2:] == preset.placeholder:
        options = replace(options, input_shape={"": preset.shape})
    if preset.any_size and not isinstance(options.mean, Path):
        options = replace(options, dynamic="size")
    return loaded if options is loaded.options else loading.read(loaded.files, options)


def _one_at_a_time(how: RunOptions) -> RunOptions:
    """For a model of open size, in which one large image may take most of the memory."""
    return replace(how, streams=1)


def _of_source(loaded: loading.Loaded, how: RunOptions, unfiltered: bool) -> Runnable:
    kept_names = loaded.kept_names
    loaded = _at_published_size(loaded)
    options = loaded.options
    kinds = {meaning.kind for meaning in loaded.network.meanings.values()}
    if loaded.network.detector and not (options.chooses_ending or kinds & {"boxes", "detections"}):
        with suppress(Error):  # Some endings cannot be replaced, and then its own rows are shown.
            head = "nms" if loaded.network.detector.is_exclusive else "boxes"
            loaded = loading.read(loaded.files, replace(options, head=head))
            options = loaded.options
    network, name = loaded.network, image_input(loaded.network.inputs)
    if len(network.inputs) == 1 and network.inputs[name].shape[:1] > (1,):
        with suppress(Error):  # Deploy files often declare a batch of ten, and some cannot do without it.
            single = replace(options, input_shape={name: (1, *network.inputs[name].shape[1:])})
            network = network if preprocessing.is_wanted(options) else loading.read(loaded.files, single).network
    network = classes.with_threshold(network, options.score_threshold) if unfiltered else network
    runnable = of_network(network, how=_one_at_a_time(how) if is_open(network.inputs[name].shape[1:]) else how)
    preset, names = presets.named(options.preset), kept_names if options.keep_classes else own_names(network)
    return replace(runnable, names=names, most_pixels=preset.most_pixels if preset else None)


def _as_recorded(runnable: Runnable, recorded: Mapping[str, str], options: ReadOptions) -> Runnable:
    meaning = metadata.input_meanings(recorded).get(image_input(runnable.runner.inputs))
    if meaning and preprocessing.is_wanted(options):
        meaning = preprocessing.raw_meaning(meaning, preprocessing.with_known_normalization(options, meaning))
    meanings = {} if options.l2_normalize else metadata.output_meanings(recorded)
    baked = metadata.completed(ReadOptions(), recorded)
    limits = {name: vars(baked)[name] for name in SUPPRESSION if baked.head == "nms"}
    runnable = replace(runnable, head=runnable.head or metadata.classes(recorded), limits=runnable.limits or limits)
    return replace(runnable, meaning=meaning or runnable.meaning, meanings={**runnable.meanings, **meanings})


def _as_fed(runnable: Runnable, feeding: ReadOptions, baked: ReadOptions) -> Runnable:
    channels = runnable.shape[3 if runnable.meaning.layout == "NHWC" else 1] if len(runnable.shape) == 4 else 1
    meaning = preprocessing.fed_meaning(runnable.meaning, feeding, channels, is_swapped=baked.swap_rb)
    takes_floats = runnable.runner.inputs[image_input(runnable.runner.inputs)].dtype.kind == "f"
    if preprocessing.rescales(feeding) and not takes_floats and meaning.normalization != preprocessing.RAW_PIXELS:
        raise Error("the model takes bytes, which cannot be normalised first", "Convert it again with those options")
    return replace(runnable, meaning=meaning)


def _split_feeding(options: ReadOptions) -> tuple[ReadOptions, ReadOptions]:
    """The options that can be applied to the images in place of the network, and the others."""
    given = changed(options)
    feeding = {name: given.pop(name) for name in _FEEDING if name in given}
    is_plain = not isinstance(options.mean, Path) and not preprocessing.is_wanted(ReadOptions(**given))
    return (ReadOptions(**feeding), ReadOptions(**given)) if is_plain else (ReadOptions(), options)


def _refuse_shape(given: Shape, spec: TensorSpec) -> NoReturn:
    for layout, meant in advice.respellings(given):
        if spec.takes(meant):
            raise advice.respelt("", given, layout, meant)
    cause = (
        f"the model's input is {shape_text([size or '?' for size in spec.shape])}, which cannot be {shape_text(given)}"
    )
    raise Error(cause, "Convert it again with that --input-shape, or with --dynamic size")


def _shape_to_run(name: str, spec: TensorSpec, options: ReadOptions, recorded: Mapping[str, str]) -> Shape:
    require_known("--input-shape", filter(None, options.input_shape), "input", [name])
    declared = spec.shape
    if given := next(iter(options.input_shape.values()), None):
        was_made_nhwc = metadata.completed(ReadOptions(), recorded).layout == "nhwc"
        if was_made_nhwc and len(given) == 4 and given[3] != declared[-1]:  # The shape is in the source's axes.
            given = (given[0], *given[2:], given[1])
        if not spec.takes(given):
            _refuse_shape(given, spec)
    given = given or metadata.input_shape(recorded, name)
    if given is None or len(given) != len(declared):
        require(None not in declared[1:], "the input's size is open", "Give one, as in --input-shape 1x3x416x416")
        given = tuple(size or 1 for size in declared)
    shape = tuple(size or other for size, other in zip(declared, given, strict=True))
    return Input(name, shape)().shape  # A node checks its size against the limits.


def _of_artefact(
    path: Path, weights: PathLike | None, options: ReadOptions, recorded: Mapping[str, str], how: RunOptions
) -> Runnable:
    if flags := [flag(name) for name in changed(options) if name not in _WHILE_RUNNING]:
        cause = f"a finished artefact cannot take {', '.join(flags)}"
        raise Error(cause, "Run the source model with that, or convert it again")
    target = targets.name_for(path)
    if weights is not None:
        own = [path.with_suffix(suffix) for suffix in catalog.TARGETS[target].companions]
        File.at(weights)
        cause = f"an artefact finds its own weights, and cannot take {weights}"
        require(any(file.exists() and file.samefile(weights) for file in own), cause, "Leave out the weights file")
    consumer = metadata.completed(WriteOptions(), recorded).for_
    targets.check_consumer(target, consumer)
    how = how if metadata.has_fixed_size(recorded) else _one_at_a_time(how)
    runner = targets.open(path, replace(how, consumer=consumer))
    name = image_input(runner.inputs)
    shape = _shape_to_run(name, runner.inputs[name], options, recorded)
    channels_last = len(shape) == 4 and shape[3] in (1, 3) and shape[1] not in (1, 3)
    head = metadata.classes(recorded)
    takes_bytes = runner.inputs[name].dtype == "uint8"
    meaning = InputMeaning("NHWC" if channels_last else "NCHW", range=(0, 255) if takes_bytes else None)
    return Runnable(runner, shape, meaning, {}, head)


def _still_to_apply(options: ReadOptions, recorded: Mapping[str, str]) -> ReadOptions:
    """Without the options that an artefact was converted with: people repeat them, and they must not apply twice."""
    baked = metadata.completed(ReadOptions(), recorded)
    mean = options.mean
    if isinstance(mean, Path) and mean.is_file() and checksums.of(mean) in metadata.source_files(recorded):
        baked = replace(baked, mean=options.mean)
    # Images are fed in whatever layout the artefact takes, so --layout nchw asks for nothing.
    given = changed(replace(options, layout=None) if options.layout == "nchw" else options)
    fresh = ReadOptions(**{key: given[key] for key in given if key in _WHILE_RUNNING or given[key] != vars(baked)[key]})
    twice = preprocessing.is_wanted(_split_feeding(fresh)[1]) and preprocessing.is_wanted(baked)
    twice = twice or (preprocessing.rescales(fresh) and preprocessing.rescales(baked))
    require(
        not twice,
        "the model has other preprocessing baked in already",
        "Leave out the preprocessing options, or convert the model again",
    )
    return fresh


def _target_of(path: PathLike) -> str | None:
    return catalog.target_of(Path(path).suffix)


def has_gpu(path: PathLike) -> bool:
    target = _target_of(checked_path(path, "the model"))
    return bool(target and catalog.TARGETS[target].has_gpu)


def _is_source(path: Path, target: str | None, recorded: Mapping[str, str], options: ReadOptions) -> bool:
    """Some formats are read as well as written. Reading them needs no runtime, and can add preprocessing."""
    if target is None or (not recorded and detect.format_of(File.at(path))):
        return True
    return target in catalog.SOURCES and (
        not recorded or targets.named(target).stand_in or preprocessing.is_wanted(options)
    )


def _warn_of_baked_limits(runnable: Runnable, options: ReadOptions, baked: ReadOptions, unfiltered: bool) -> None:
    if not any(meaning.kind == "detections" for meaning in runnable.meanings.values()):
        return
    is_fresh = options.head == "nms" and baked.head != "nms"
    applied = (ReadOptions.iou_threshold, baked.iou_threshold, runnable.limits.get("iou_threshold"))
    if not is_fresh and options.iou_threshold not in applied:
        warn("the model suppresses boxes itself, so --iou-threshold has no effect", "Run the source with --head nms")
    floor = runnable.head.threshold if runnable.head else baked.score_threshold if baked.head == "nms" else 0
    if options.score_threshold >= floor - 1e-6:  # Some sources keep it in float32.
        return
    cure = "Use --head boxes, or --head nms with a lower --score-threshold, on the source"
    if unfiltered:
        warn(f"the model drops detections that score under {floor:g}, which lowers its AP", cure)
    elif "score_threshold" in changed(options):
        warn(f"the model drops detections that score under {floor:g}, so a lower --score-threshold has no effect", cure)


def _takes_any_size(runnable: Runnable, options: ReadOptions) -> bool:
    """Boxes, classes and embeddings are best at the size of training, so those leave it only when asked."""
    spec = runnable.runner.inputs[image_input(runnable.runner.inputs)]
    has_open_size = len(spec.shape) == 4 and all(spec.shape[axis] is None for axis in runnable.size_axes)
    gives_maps = all(meaning.kind == "tensor" for meaning in runnable.meanings.values())
    is_wanted = gives_maps or options.dynamic == "size" or bool(runnable.most_pixels)
    return has_open_size and is_wanted and not options.input_shape


def load(
    model: PathLike,
    weights: PathLike | None,
    options: ReadOptions,
    names: PathLike | Sequence[str] | None,
    how: RunOptions,
    *,
    unfiltered: bool = False,
    pictures: Sequence[normalization.Sample] = (),
) -> Runnable:
    """`unfiltered` lowers a source's own score threshold to that of the options, as a measure of accuracy needs.

    `pictures` are those that it is about to get, by which its normalisation is checked.
    """
    memory.reuse_freed_blocks()
    asked, model = options, checked_path(model, "the model")
    weights = None if weights is None else checked_path(weights, "the weights")
    if weights is not None and _target_of(weights) and not _target_of(model):
        model, weights = weights, model
    path, target = Path(model), _target_of(model)
    targets.check_device(target, how.device)
    if not path.is_dir():  # Some sources are saved as a folder.
        File.at(path).refuse_impostor()
    recorded = targets.named(target).recorded(path) if target else {}
    with at(Location(str(model))):
        options = _still_to_apply(options, recorded)
        feeding = ReadOptions()
        if recorded or not _is_source(path, target, recorded, options):
            feeding, options = _split_feeding(options)
        if _is_source(path, target, recorded, options):
            if target and weights is None:
                companions.require_own(targets.named(target), path)
            loaded = load_source(model, weights, options, names)
            if not recorded:
                normalization.check(loaded, pictures)
            runnable = _of_source(loaded, how, unfiltered)
        else:
            runnable = _of_artefact(path, weights, options, recorded, how)
        baked = metadata.completed(ReadOptions(), recorded)
        runnable = _as_fed(_as_recorded(runnable, recorded, options), feeding, baked)
        runnable.meaning.require_normalization()
        _warn_of_baked_limits(runnable, asked, baked, unfiltered)
        stored = runnable.names if options.keep_classes else metadata.names(recorded) or runnable.names
        runnable = replace(runnable, own_size=_takes_any_size(runnable, asked), names=stored)
        names = None if options.keep_classes else names  # Those have been fitted already.
        return runnable if names is None else replace(runnable, names=fitted_names(names, runnable.classes()))
