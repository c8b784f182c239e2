"""The one way from a reader's `Source` to a network: it starts, walks, cuts and finishes every format.

A layer that cannot be built is an obstacle only if an output turns out to need it.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from netferry import ops, presets
from netferry.errors import BadUsage, Error, Obstacles, Unsupported, at, here, require
from netferry.ir import Input, Network, Node, Rebuild, Shape, constant, reachable
from netferry.options import ReadOptions
from netferry.readers import classes, kept_classes, preprocessing
from netferry.readers.heads import Ending, with_fixed_rows
from netferry.readers.inputs import Declared, MissingShape, declare_inputs, sized, unknown_name
from netferry.readers.preset import as_published, attach_head
from netferry.readers.shared.walking import inputs_first
from netferry.readers.source import Blocked, ByClass, NoFixedLength, Outputs, Source, Step

_TRIED_AS_STARTS = 12


class Stopped(Obstacles):
    """With the tensors at which the network might end before its first obstacle, or else start after it."""

    before: Sequence[str] = ()
    after: Sequence[str] = ()


def drive(describe: Callable[[ReadOptions], Source], options: ReadOptions) -> Network:
    """`describe` gives a fresh source. It is asked twice if only the front can tell the shape of an inner tensor."""
    source = describe(options)
    attach_head(source, options)
    inner = [name for name in options.inputs if {name, source.key(name)}.isdisjoint(source.inputs)]
    unsized = tuple(name for name in inner if not options.input_shape.keys() & {name, ""})
    found: Mapping[str, Node] = {}
    if unsized:
        shapes = {name: shape for name, shape in options.input_shape.items() if name not in inner}
        front = ReadOptions(shapes, outputs=unsized, set=options.set, dialect=options.dialect, blob=options.blob)
        with suppress(Error):
            found = drive(describe, replace(front, preset=options.preset)).outputs
    try:
        return _Driver(source, options, found).network()
    except NoFixedLength as error:
        return drive(describe, with_fixed_rows(error, options))


def _unique(name: str, taken: Collection[str]) -> str:
    return next(each for each in (name, *(f"{name}_{n}" for n in range(1, len(taken) + 1))) if each not in taken)


class _Driver:
    def __init__(self, source: Source, options: ReadOptions, found: Mapping[str, Node]) -> None:
        """`found` has inner tensors that are to be inputs, as the front of the network gives them."""
        self._source, self._options, self._found = source, options, found
        # An input's name means the input here, even if a layer has changed that tensor in place.
        self._starts = {self._input_key("--inputs", name): name for name in options.inputs}
        settings = {key: value for key, value in source.settings.items() if key not in self._starts}
        self._settings = settings | {self._input_key("--set", name): value for name, value in options.set.items()}
        self._supplied = self._starts.keys() | self._settings.keys()
        self._ending = Ending(source, options)
        names = [name for name in options.outputs if name not in self._ending.names]
        self._wanted = {name: self._key("--outputs", name) for name in names} if options.outputs else self._ending.kept
        self._roots = [*self._ending.reads, *self._wanted.values()]

    def _key(self, flag: str, name: str) -> str:
        if (key := self._source.key(name)) not in self._source.makers:
            raise unknown_name(flag, name, "layer", self._source.names())
        return key

    def _input_key(self, flag: str, name: str) -> str:
        return name if name in self._source.inputs else self._key(flag, name)

    def _behind(self, roots: Iterable[str], *, waits: bool = False) -> list[str]:
        """These tensors and all that they come from, back to those that are supplied. A dead one comes from nothing."""

        def reads(key: str) -> Sequence[str]:
            step = self._source.makers.get(key)
            if not step or key in self._supplied or self._source.values.get(key, step) is None:
                return ()
            return [*step.reads, *step.waits] if waits else step.reads

        return inputs_first(roots, reads)

    def _steps(self, keys: Iterable[str]) -> list[Step]:
        """Those that make these tensors, in the source's order."""
        makers = {self._source.makers.get(key) for key in keys if key not in self._supplied}
        return [step for step in self._source.steps if step in makers]

    def _given_shapes(self, fed: Mapping[str, str]) -> dict[str, Shape]:
        """`--input-shape`, by key. A shape without a name is for the only input."""
        given = self._options.input_shape
        if "" in given and fed:
            cure = f"Give it as NAME=SHAPE, once for each of {', '.join(fed.values())} that should change"
            require(len(fed) == len(given) == 1, "--input-shape does not say which input it is for", cure)
            return dict.fromkeys(fed, given[""])
        names = {**dict(zip(self._source.inputs, self._source.inputs, strict=True)), **fed}
        keys = {name: name if name in names else self._source.key(name) for name in given if name}
        for name in (name for name, key in keys.items() if key not in names):
            raise unknown_name("--input-shape", name, "input", names.values())
        return {key: given[name] for name, key in keys.items()}

    def _declared(self, key: str, name: str, given: Shape) -> Declared:
        """With its shape settled."""
        found = self._found.get(name)
        given = given or (found.shape if found else ())
        entry = self._source.declared(key, given)
        preset = presets.named(self._options.preset) if key in self._source.inputs else None
        try:
            entry = sized(name, replace(entry, dtype=found.dtype) if found else entry, given)
        except MissingShape:
            if not (preset and preset.shape and key == next(iter(self._source.inputs))):
                raise
            return self._declared(key, name, preset.shape)
        return as_published(entry, preset) if preset else entry

    def _inputs(self) -> dict[str, Node]:
        """Supplies the tensors that no step builds. Gives the network's inputs as its layers read them."""
        source, needed = self._source, set(self._behind(self._roots))
        keeps_all = source.keeps_inputs and not self._starts
        own = [key for key in source.inputs if key not in self._supplied and (keeps_all or key in needed)]
        names = self._starts | {key: key for key in own}
        filled = [key for key in own if key in self._ending.image_infos]
        fed = {key: name for key, name in names.items() if key not in filled}
        given, declared = self._given_shapes(fed), {}
        for key in (key for key in {**source.inputs, **fed} if key not in self._settings and key not in filled):
            with at(source.makers[key].location):
                try:
                    declared[key] = self._declared(key, fed.get(key, key), given.get(key, ()))
                except Error as error:
                    source.faults[here()].append(error)
                    source.values.failed.add(key)
        sound = {name: declared[key] for key, name in fed.items() if key in declared}
        ready = declare_inputs(sound, self._options) if sound else {}
        for key, entry in declared.items():
            # A step that no output needs may still have to be built, as when its weights lie before others.
            self._supply(key, ready[fed[key]] if key in fed else Input(key, entry.fixed, entry.dtype)())
        source.values.failed.update(filled)
        for key in filled if ready else ():
            self._supply(key, self._ending.image_info(ready.values()))
        for key, value in self._settings.items():
            self._supply(key, self._setting(key, value))
        return ready

    def _setting(self, key: str, value: float) -> Node:
        entry = self._source.declared(key, ())
        number = constant(value, entry.dtype)
        if entry.dtype.kind != "f" and number.number != value:
            raise BadUsage(f"--set cannot make {key!r} {value:g}, as it is {entry.dtype}", "Give a value of that type")
        return ops.Broadcast(entry.fixed)(number) if entry.fixed else number

    def _supply(self, key: str, node: Node) -> None:
        with at(self._source.makers[key].location):
            self._source.values[key] = self._source.held(key, node)

    def _walk(self, steps: Sequence[Step]) -> None:
        values = self._source.values
        for step in steps:
            with at(step.location):
                try:
                    values.update((key, value) for key, value in step.build().items() if key not in self._supplied)
                    continue
                except Error as error:
                    self._source.faults[step.location].append(error)
                except Blocked:
                    pass
            values.failed.update(step.writes)

    def _needed(self) -> list[Step]:
        keys = self._behind(self._roots)
        if not self._source.builds_all or self._options.outputs or self._starts:
            return self._steps(keys)
        needed = set(self._steps(keys))
        return [step for step in self._source.steps if step in needed or not self._ending.replaces(step)]

    def _raise_obstacles(self, steps: Sequence[Step]) -> None:
        """Something that netferry lacks is reported once, at its first use."""
        source, keys = self._source, self._behind(self._roots)
        places = [source.makers[key].location for key in keys if key in source.inputs or key in self._starts]
        places = [*source.inputs.values(), *places] if source.keeps_inputs and not self._starts else places
        faults = (error for place in [*places, *(step.location for step in steps)] for error in source.faults[place])
        errors: dict[object, Error] = {}
        for error in faults:
            errors.setdefault(error.cause if isinstance(error, Unsupported) else error, error)
        if not errors:
            return
        stopped = Stopped(list(errors.values()))
        if first := next((step for step in steps if source.faults[step.location]), None):
            stopped.before = self._trained_inputs(first)
            blocked = (key for key in keys if key in source.values.failed and key not in source.inputs)
            stopped.after = [] if stopped.before else list(blocked)[:_TRIED_AS_STARTS]
        raise stopped

    def _trained_inputs(self, step: Step) -> list[str]:
        """What a step reads, or else has built, from layers with weights."""
        trained = []
        for key in step.reads if len(self._source.steps) > 1 else list(self._source.values)[-1:]:
            with suppress(Error, Blocked):
                if any(node.op.is_product for node in reachable([self._source.node(key)])):
                    trained.append(key)
        return trained

    def _outputs(self, inputs: Mapping[str, Node], ended: Outputs) -> Outputs:
        """One that would take the name of an input or of an ending's output gets a suffix."""
        source, options = self._source, self._options
        ports = {}
        for name, key in self._wanted.items():
            if key not in source.values and key not in source.values.failed and options.outputs:
                raise unknown_name("--outputs", name, "layer", source.values)
            ports[name] = source.ports(name, key)
        groups = [ports.get(name) or {name: ended[name]} for name in options.outputs] or [ended, *ports.values()]
        outputs: Outputs = {}
        for name, (node, meaning) in (item for group in groups for item in group.items()):
            is_the_same = node is outputs.get(name, (inputs.get(name),))[0]
            outputs[name if is_the_same else _unique(name, {*inputs, *outputs})] = node, meaning
        return outputs

    def _resizer(self, tensors: Mapping[Node, ByClass], count: int) -> Rebuild:
        if not (kept := kept_classes.labels(self._options)):
            return classes.Resizer(tensors, count)
        if not self._ending.writes:
            return kept_classes.Cutter(tensors, count, kept, is_detector=False)
        objects = self._ending.heads[0].detector().classes.objects
        return kept_classes.Cutter(tensors, count, list(map(objects.index, kept)), is_detector=True)

    def _resize_heads(self, count: int, flag: str) -> Rebuild:
        """The heads are built again, from tensors with that many classes."""
        source = self._source
        tensors = [each for head in self._ending.heads for each in head.by_class()]
        require(tensors, f"{flag} cannot resize this detector's head", classes.IN_PYTORCH.format(flag))
        resizer = self._resizer({source.node(each.key): each for each in tensors}, count)
        changed = {each.key for each in tensors}
        for key in changed:
            self._supply(key, resizer[source.node(key)])
        for step in source.steps:
            if not changed.isdisjoint(step.reads) and any(key in source.values for key in step.writes):
                changed.update(step.writes)
                self._walk([step])
        self._raise_obstacles(self._needed())
        return resizer

    def _ports(self, ready: Mapping[str, Node]) -> Network:
        source, used = self._source, set(self._behind(self._roots))
        idle = () if source.keeps_inputs else source.inputs.keys() - used
        inputs = {name: preprocessing.raw_input(node) for name, node in ready.items() if name not in idle}
        ended, detector = self._ending.built(self._wanted.values())
        outputs = self._outputs(inputs, ended)
        require(outputs, "the network has no outputs")
        require(inputs, "its outputs depend on no input", "Name others with --outputs")
        meanings = {name: meaning for name, (_, meaning) in outputs.items()}
        return Network(inputs, {name: node for name, (node, _) in outputs.items()}, meanings, detector=detector)

    def network(self) -> Network:
        source, ending, options = self._source, self._ending, self._options
        count = options.classes or len(options.keep_classes)
        flag = "--keep-classes" if options.keep_classes else "--classes"
        resizes_heads = ending.writes and (options.classes or kept_classes.cuts_rows(options))
        ready = self._inputs()
        attempted = self._behind([*self._roots, *ending.writes], waits=True)
        self._walk(source.steps if source.builds_all else self._steps(attempted))
        self._raise_obstacles(self._needed())
        try:
            resizer = self._resize_heads(count, flag) if resizes_heads else None
            network = source.finished(self._ports(ready))
        except Blocked:
            self._raise_obstacles(source.steps)
            raise BadUsage("the outputs depend on more than --inputs gives", "Check the names with inspect") from None
        taps = {
            preprocessing.TAP.format(name): ready[name]
            for name, raw in network.inputs.items()
            if ready[name] is not raw
        }
        network = replace(network, taps=ending.with_taps({**taps, **network.taps}))
        network = _without_front(network, self._options.inputs) if self._starts else network
        if count and not ending.writes:
            resizer = self._resizer(classes.of_classifier(network, flag), count)
        return ending.with_kept_classes(network if resizer is None else resizer.with_originals(network, {}))


def _without_front(network: Network, starts: Sequence[str]) -> Network:
    """For `--inputs`, whose tensors must cut off all that lies before them."""
    alive = set(reachable(network.outputs.values()))
    for name in (name for name in starts if network.inputs.get(name) not in alive):
        raise BadUsage(f"--inputs names {name!r}, and no output depends on it", "Check the name with inspect")
    inner = alive.difference(network.inputs.values())
    for op in (node.op for node in inner if isinstance(node.op, Input)):
        raise BadUsage(f"the outputs also depend on {op.label!r}", "Add it to --inputs")
    taps, aliases = (
        {name: node for name, node in named.items() if node in inner} for named in (network.taps, network.aliases)
    )
    return replace(network, taps=taps, aliases=aliases, originals=())
