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
