"""`--against`: the comparison with the original framework, or with a recording of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from netferry.errors import Error, Location, warn
from netferry.ir import Array, Context, Input, Network, Node, evaluate, rewrite, shape_text
from netferry.options import CheckOptions
from netferry.readers.loading import Loaded
from netferry.verification import oracles, proof
from netferry.verification.artefact import Artefact
from netferry.verification.inputs import TestInput
from netferry.verification.oracles import OracleOutputs
from netferry.verification.oracles.recorded import Recording
from netferry.verification.proof import Criteria, Finding
from netferry.verification.reference import reference

_AS_READ = "The source as netferry reads it"


def _without_preprocessing(network: Network) -> Network:
    nodes = oracles.original_inputs(network)
    inputs = {name: Input(name, node.shape, node.dtype)() for name, node in nodes.items()}

    def keep(node: Node, context: Context) -> None:
        return None

    # New inputs must be older than what reads them, so the whole graph is built again behind them.
    return replace(rewrite(network, keep, given={nodes[name]: inputs[name] for name in inputs}), inputs=inputs)


def _recorded(loaded: Loaded, path: Path) -> tuple[TestInput, OracleOutputs]:
    recording, network = Recording(path), loaded.network
    feeds, results = recording.split(network, oracles.original_inputs(network))
    if oracles.original_inputs(network) == network.inputs:
        network = loaded.fitting({name: array.shape for name, array in feeds.items()})
    else:
        network = _without_preprocessing(network)
    for name, node in network.inputs.items():
        if feeds[name].shape != node.shape:
            cause = f"its input {name!r} is {shape_text(feeds[name].shape)}, and the model's {shape_text(node.shape)}"
            raise Error(cause, "Give that --input-shape, or record it again", Location(str(path)))
    if recording.unused:
        warn(f"{', '.join(recording.unused)}: no output or layer has that name or shape", location=Location(str(path)))
    return TestInput(network, feeds, f"the inputs in {path.name}"), OracleOutputs(path.name, results)


def _judge(
    loaded: Loaded, sample: TestInput, original: OracleOutputs, own: Finding | None, criteria: Criteria
) -> Finding:
    """Of the artefact's results in `own` or, without any, of the source as read."""
    got: Mapping[str, Array] = own.got if own else evaluate(sample.network, sample.feeds)
    finding = Finding(sample, own.subject if own else _AS_READ, original.title, got, {})
    proof.against_original(finding, oracles.by_node(loaded, sample.network, original.tensors), criteria)
    if not finding.comparisons:
        raise Error(f"{original.title} gave no tensor that the outputs depend on", "Check --outputs and --head")
    if not finding.passed and original.advice:
        finding.notes.append(original.advice)
    return finding


def findings(
    loaded: Loaded,
    artefact: Artefact | None,
    samples: Sequence[tuple[TestInput, Finding | None]],
    options: CheckOptions,
    criteria: Criteria,
) -> Iterator[Finding]:
    """Each sample comes with the artefact's finding against the source, unless only the reading is to be judged."""
    assert options.against
    if oracles.is_recording(options.against):
        sample, original = _recorded(loaded, Path(options.against))
        own = None
        if artefact and oracles.original_inputs(loaded.network) == loaded.network.inputs:
            found = reference(sample)
            own = proof.against_source(
                artefact, sample, found.outputs, found.weak, replace(criteria, compares_layers=False)
            )
            yield own
        yield _judge(loaded, sample, original, own, criteria)
        return
    for sample, own in samples:
        original = oracles.ask(loaded, sample, options)
        finding = _judge(loaded, sample, original, own, criteria)
        if not finding.passed and original.departure:
            as_it_reads, reason = original.departure
            second = _judge(loaded, replace(sample, network=as_it_reads(sample.network)), original, None, criteria)
            if second.passed and not criteria.fixed:
                gap = max(item.error for item in finding.comparisons)
                second.notes.append(
                    f"{reason}. That puts it {gap:.1e} from the artefact, so the source was read its way to compare"
                )
                finding = second
        yield finding
