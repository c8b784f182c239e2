"""`--against`: the comparison with the original framework, or with a recording of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from netferry.errors import Error, Source, warn
from netferry.ir import Array, Context, Input, Network, Node, evaluate, rewrite, shape_text
from netferry.options import CheckOptions
from netferry.readers.loading import Loaded
from netferry.verification import oracles, proof
from netferry.verification.artefact import Artefact
from netferry.verification.inputs import Trial
from netferry.verification.oracles import Testimony
from netferry.verification.oracles.recorded import Recording
from netferry.verification.proof import Finding, Standard

_AS_READ = "The source as netferry reads it"


def _without_preprocessing(network: Network) -> Network:
    nodes = oracles.original_inputs(network)
    inputs = {name: Input(name, node.shape, node.dtype)() for name, node in nodes.items()}

    def keep(node: Node, context: Context) -> None:
        return None

    # New inputs must be older than what reads them, so the whole graph is built again behind them.
    return replace(rewrite(network, keep, given={nodes[name]: inputs[name] for name in inputs}), inputs=inputs)


def _recorded(loaded: Loaded, path: Path) -> tuple[Trial, Testimony]:
    recording, network = Recording(path), loaded.network
    feeds, results = recording.split(network, oracles.original_inputs(network))
    if oracles.original_inputs(network) == network.inputs:
        network = loaded.fitting({name: array.shape for name, array in feeds.items()})
    else:
        network = _without_preprocessing(network)
    for name, node in network.inputs.items():
        if feeds[name].shape != node.shape:
            cause = f"its input {name!r} is {shape_text(feeds[name].shape)}, and the model's {shape_text(node.shape)}"
            raise Error(cause, "Give that --input-shape, or record it again", Source(str(path)))
    if recording.unused:
        warn(f"{', '.join(recording.unused)}: no output or layer has that name or shape", source=Source(str(path)))
    return Trial(network, feeds, f"the inputs in {path.name}"), Testimony(path.name, results)


def _judge(loaded: Loaded, trial: Trial, testimony: Testimony, own: Finding | None, standard: Standard) -> Finding:
    """Of the artefact's results in `own` or, without any, of the source as read."""
    got: Mapping[str, Array] = own.got if own else evaluate(trial.network, trial.feeds)
    finding = Finding(trial, own.subject if own else _AS_READ, testimony.title, got, {})
    proof.against_original(finding, oracles.by_node(loaded, trial.network, testimony.tensors), standard)
    if not finding.comparisons:
        raise Error(f"{testimony.title} gave no tensor that the outputs depend on", "Check --outputs and --head")
    if not finding.passed and testimony.advice:
        finding.notes.append(testimony.advice)
    return finding


def findings(
    loaded: Loaded,
    artefact: Artefact | None,
    trials: Sequence[tuple[Trial, Finding | None]],
    options: CheckOptions,
    standard: Standard,
) -> Iterator[Finding]:
    """Each trial comes with the artefact's finding against the source, unless only the reading is to be judged."""
    assert options.against
    if oracles.is_recording(options.against):
        trial, testimony = _recorded(loaded, Path(options.against))
        own = None
        if artefact and oracles.original_inputs(loaded.network) == loaded.network.inputs:
            yield (
                own := proof.against_source(artefact, trial, *proof.reference(trial), replace(standard, thorough=False))
            )
        yield _judge(loaded, trial, testimony, own, standard)
        return
    for trial, own in trials:
        testimony = oracles.ask(loaded, trial, options)
        finding = _judge(loaded, trial, testimony, own, standard)
        if not finding.passed and (options.against, loaded.files.format) == ("opencv", "darknet"):
            alike = replace(trial, network=oracles.as_opencv_reads_darknet(trial.network))
            second = _judge(loaded, alike, testimony, None, standard)
            if second.passed and not standard.strict:
                gap = max(item.error for item in finding.comparisons)
                second.notes.append(
                    f"OpenCV's batch normalisation has an epsilon of 1e-6, unlike Darknet's. That puts it {gap:.1e} "
                    "from the artefact, so it was compared with the source under that epsilon"
                )
                finding = second
        yield finding
