"""Where a `.caffemodel.h5` keeps each layer's blobs: at /data/LAYER/INDEX. h5py finds them, and reads no values."""

from typing import Any

from netferry.formats import COPY_AGAIN
from netferry.ir import FLOAT, Weights
from netferry.system import limits, runtimes
from netferry.system.files import File

_CURE = "Give the file as Caffe wrote it"


def _blob(file: File, path: str, dataset: Any) -> Weights:
    """Values that are compressed, or kept in another file, have no offset."""
    offset = None if dataset.external or dataset.is_virtual else dataset.id.get_offset()
    if offset is None or dataset.dtype.kind != "f":
        raise file.error(f"its blob {path[:200]} is not plain floats that lie end to end", _CURE)
    blob = Weights.stored(file, offset, dataset.shape, dataset.dtype)
    file.view(offset + blob.nbytes, 0)
    return blob.astype(FLOAT)


def scan(file: File) -> dict[str, list[Weights]]:
    """The blobs of each layer that has any, by its name. Links are not followed."""
    h5py = runtimes.load("h5py")
    found: dict[str, dict[str, Weights]] = {}

    def visit(path: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and path.startswith("data/"):
            layer, _, index = path.removeprefix("data/").rpartition("/")
            found.setdefault(layer, {})[index] = _blob(file, path, item)
        if len(found) > limits.LAYERS:
            raise file.error(f"it has more layers than the limit of {limits.LAYERS:,}")

    with file.open() as stream:
        try:
            with h5py.File(stream, "r") as root:
                root.visititems(visit)
        except (OSError, RuntimeError, ValueError, TypeError, KeyError, OverflowError):
            raise file.error("this HDF5 file is truncated or damaged", COPY_AGAIN) from None
    if not found:
        cause = "this HDF5 file has no Caffe weights under /data: it may be Keras's, a solverstate or a data set"
        raise file.error(cause, "Give the .caffemodel.h5 file")
    for layer, blobs in found.items():
        if blobs.keys() != set(map(str, range(len(blobs)))):
            raise file.error(f"the blobs of its layer {layer[:200]!r} are not numbered from 0", _CURE)
    return {layer: [blobs[str(index)] for index in range(len(blobs))] for layer, blobs in found.items()}
