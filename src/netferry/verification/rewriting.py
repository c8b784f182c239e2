"""The rewrites by themselves, in float32. A narrower precision would hide a fault in one, or have it on both sides."""

from netferry.ir import Network, evaluate_nodes
from netferry.passes import simplify
from netferry.passes.hoist_strides import hoist_strides
from netferry.verification import inputs
from netferry.verification.artefact import layer_names
from netferry.verification.layers import InnerTensors, LayerByLayer
from netferry.verification.proof import REFERENCE, Finding
from netferry.verification.rounding import PRECISIONS


def against_rewritten(source: Network) -> Finding:
    sample, rewritten, exact = inputs.from_noise(source), hoist_strides(simplify(source)), PRECISIONS["fp32"]
    pairs = {node: rewritten.taps[name] for name, node in layer_names(source).items() if name in rewritten.taps}
    pairs |= {node: rewritten.outputs[name] for name, node in source.outputs.items()}
    values = evaluate_nodes(pairs.values(), sample.known)
    walk = LayerByLayer(sample, InnerTensors(dict(zip(pairs, values, strict=True))), exact)
    finding = Finding(sample, "The network as rewritten, before it is narrowed,", REFERENCE, {}, {}, steps=walk.steps)
    if fault := walk.clear_fault(exact.layer):
        finding.fail_at(fault, exact.layer)
    return finding
