"""`dnn_superres` on TensorFlow graphs."""

import cv2
import numpy as np
from recording import arguments, picture, record

for path, algorithm, scale in zip(arguments, ("espcn", "fsrcnn"), (2, 3), strict=True):
    enlarger = cv2.dnn_superres.DnnSuperResImpl_create()
    enlarger.readModel(path)
    enlarger.setModel(algorithm, scale)
    for size in ((30, 20), (17, 25)):
        record(f"{algorithm} {size}", np.float32(enlarger.upsample(picture(*size))))
    record(f"{algorithm} grey", np.float32(enlarger.upsample(picture(12, 9)[..., 0].copy())))
    record(f"{algorithm} floats", np.float32(enlarger.upsample(np.float32(picture(12, 9)))))
