"""Each side's answers on the images, next to each other."""

import base64
import io
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image

from netferry.errors import counted
from netferry.inference import drawing, images, predictions
from netferry.ir import Array, Network, evaluate
from netferry.options import ReadOptions
from netferry.verification.compare import comparable
from netferry.verification.inputs import TestInput, image_inputs
from netferry.verification.proof import Finding
from netferry.verification.report.markup import Markup, joined, tag

_SIDE = 480
SHOWN = 24


def _panel(
    sample: TestInput, title: str, results: Mapping[str, Array], options: ReadOptions, names: Sequence[str]
) -> Markup:
    assert sample.image
    network, picture = sample.network, images.load(sample.image)
    name = image_inputs(network)[0]
    fitted = images.fit(picture, network.input_meaning(name), network.inputs[name].shape, network.inputs[name].dtype)
    picture = picture.resize(
        (max(picture.width * _SIDE // max(picture.size), 1), max(picture.height * _SIDE // max(picture.size), 1))
    )
    found = predictions.interpret(results, network.meanings, options, names)
    boxes = [
        (each.label, f"{each.name} {each.score:.2f}", fitted.to_picture(np.array(each.box), picture).tolist())
        for each in found.detections or ()
    ]
    answers = [] if found.detections is None else [counted(len(boxes), "box", "boxes")]
    answers += [f"class {top[0].name} ({top[0].score:.3f})" for top in found.classes.values()]
    return figure(drawing.draw(picture, boxes), f"{title}: {', '.join(answers)}" if answers else title)


def figure(picture: Image.Image, caption: str) -> Markup:
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=88)
    image = tag("img", src="data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode(), alt=caption)
    return tag("figure", Markup(image.removesuffix("</img>")), tag("figcaption", caption))


def side_by_side(
    findings: Sequence[Finding], options: ReadOptions, source: Network | None, names: Sequence[str]
) -> Markup:
    """For the findings of one image. The float `source` is shown too, where they are of a quantised network."""
    first = findings[0]
    sides: dict[str, Mapping[str, Array]] = {}
    for finding in findings:
        kinds = finding.sample.network.output_meaning
        fitting = (name for name in finding.got.keys() & finding.want.keys())
        shown = sorted(name for name in fitting if comparable(kinds(name).kind, finding.got[name], finding.want[name]))
        sides[finding.subject] = {name: finding.got[name] for name in shown}
        sides[finding.against] = finding.want
    if source:
        sides["the float source"] = evaluate(source, first.sample.feeds)
    panels = (
        _panel(first.sample, title[0].upper() + title[1:], results, options, names) for title, results in sides.items()
    )
    return joined([tag("h3", first.sample.label), tag("div", *panels, class_="sides")])
