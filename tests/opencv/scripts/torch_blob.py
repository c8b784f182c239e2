"""`readTorchBlob`."""

import cv2
from recording import arguments, record

record("blob", cv2.dnn.readTorchBlob(arguments[0]))
