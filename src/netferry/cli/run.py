"""netferry run."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from netferry.cli.printing import as_json, show
from netferry.commands.run import folder, load, predict, read_names
from netferry.errors import collecting_warnings
from netferry.inference import images
from netferry.inference.predictions import Prediction
from netferry.ir import shape_text
from netferry.options import ReadOptions, gather
from netferry.system.files import files_read
from netferry.system.staging import staged


def _lines(prediction: Prediction) -> Iterator[str]:
    yield prediction.image
    if prediction.detections == []:
        yield "  nothing found"
    for found in prediction.detections or ():
        yield f"  {found.score:.3f}  {found.name}  " + " ".join(f"{corner:.0f}" for corner in found.box)
    for name, labels in prediction.classes.items():
        yield f"  {name}: " + ", ".join(f"{label.name} ({label.score:.3g})" for label in labels)
    for name, vector in prediction.embeddings.items():
        yield f"  {name}: {len(vector)} values, " + " ".join(f"{value:.4g}" for value in vector[:6]) + " ..."
    for name, tensor in prediction.tensors.items():
        yield f"  {name}: {shape_text(tensor.shape)}, from {tensor.min:.4g} to {tensor.max:.4g}"


@files_read()
def run(given: Namespace) -> bool:
    options = gather(ReadOptions, vars(given))
    paths = images.find(map(Path, given.image))
    names = read_names(given.names) if given.names else []
    with collecting_warnings() as warnings:
        runnable = load(given.model, given.weights, options)
    predictions, files = predict(runnable, paths, options, names, given.output)
    if given.output:
        files.append(folder(given.output) / "results.json")
    result = {"images": predictions, "files": files, "warnings": warnings}
    if given.output:
        with staged(files[-1]) as staging:
            staging.path.write_text(as_json(result) + "\n", encoding="utf-8")
            staging.publish()
    show(
        given, result, [*(line for each in predictions for line in _lines(each)), *(f"Wrote  {file}" for file in files)]
    )
    return True
