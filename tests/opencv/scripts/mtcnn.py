import cv2
import numpy as np
from recording import arguments, describe, record

proposal, refinement = cv2.dnn.readNetFromCaffe(*arguments[:2]), cv2.dnn.readNetFromCaffe(*arguments[2:4])
record("layers", (describe(proposal), describe(refinement)))
photo = np.load(arguments[4])[0].transpose(1, 2, 0).astype(np.float32)
for number, frame in enumerate([photo, photo[::-1].copy(), photo[:, ::-1].copy(), photo]):
    for level in range(12):
        size = (int(53 * 0.88**level), int(61 * 0.88**level))
        proposal.setInput(cv2.dnn.blobFromImage(frame, 1 / 128, size, (127.5,) * 3), "data")
        record(f"frame {number} level {level}", proposal.forward(["conv4-2", "prob1"]))
    crops = [frame[start : start + 40, start : start + 40] for start in range(0, 5 + 5 * number, 2)]
    refinement.setInput(cv2.dnn.blobFromImages(crops, 1 / 128, (24, 24), (127.5,) * 3))
    record(f"frame {number} refined", (refinement.forward("prob1"), refinement.forward("conv5-2")))
