"""What one model's answers lose against another's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from netferry.errors import counted
from netferry.inference import images, session
from netferry.inference.predictions import Detection, Prediction
from netferry.ir import Network
from netferry.ops.suppression import overlaps
from netferry.options import ReadOptions
from netferry.system import progress
from netferry.targets.base import Runner

CONFIDENT, SAME_BOX = 0.5, 0.5


@dataclass
class Cost:
    """What int8 changed on images that calibration did not see."""

    pictures: int = 0
    confident: int | None = None
    kept: int = 0
    agreeing: tuple[bool, ...] = ()
    cosines: tuple[float, ...] = ()

    def add(self, exact: Prediction, rounded: Prediction) -> None:
        self.pictures += 1
        if exact.detections is not None:
            confident = [found for found in exact.detections if found.score >= CONFIDENT]
            self.confident = (self.confident or 0) + len(confident)
            self.kept += sum(_is_among(found, rounded.detections or []) for found in confident)
        self.agreeing += tuple(best[0].label == rounded.classes[name][0].label for name, best in exact.classes.items())

    def __str__(self) -> str:
        parts = []
        if self.confident is not None:
            share = f" ({self.kept / self.confident:.0%})" if self.confident else ""
            parts.append(f"kept {self.kept} of the float model's {self.confident} confident detections{share}")
        if self.agreeing:
            parts.append(f"agreed with the float model's top class {sum(self.agreeing)} of {len(self.agreeing)} times")
        if self.cosines:
            parts.append(
                f"had a cosine with the float model of {np.mean(self.cosines):.4f} (lowest {min(self.cosines):.4f})"
            )
        return f"On {counted(self.pictures, 'image')} held apart from calibration, int8 " + " and ".join(parts)


def _is_among(found: Detection, others: Sequence[Detection]) -> bool:
    boxes = np.array([other.box for other in others if other.label == found.label]).reshape(-1, 4)
    with np.errstate(all="ignore"):
        return bool((overlaps(np.array(found.box), boxes) >= SAME_BOX).any())


def cost(source: Network, quantized: Runner, paths: Sequence[Path], options: ReadOptions) -> Cost:
    exact = session.of_network(source)
    rounded, result = replace(exact, runner=quantized), Cost()
    for path in progress.track(paths, "Comparing with float"):
        picture = images.load(path)
        runs = [side.run(picture) for side in (exact, rounded)]
        result.add(*(exact.interpret(ran, picture, options) for ran in runs))
        if result.confident is None and not result.agreeing:
            for name in source.outputs:
                a, b = (ran[1][name].astype(np.float64).reshape(-1) for ran in runs)
                result.cosines += (float(a @ b) / max(float(np.linalg.norm(a) * np.linalg.norm(b)), 1e-30),)
    return result
