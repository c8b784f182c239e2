"""A state dict from a file in any of the formats that one is kept in, told from the content."""

from netferry.errors import Location, at
from netferry.formats import safetensors, torch_save, wts
from netferry.ir import Weights
from netferry.system.files import File


def read(file: File) -> dict[str, Weights]:
    head = file.head()
    with at(Location(file.name)):
        if head[7:9] == b"\0{":
            return safetensors.read(file)
        if head.startswith((b"PK", b"\x80")):
            return torch_save.read(file)
        if wts.START.match(head):
            return wts.read(file)
    cause = "this is not a PyTorch checkpoint, a safetensors file or a .wts file"
    raise file.error(cause, "Give the weights that training saved, such as model_final.pth")
