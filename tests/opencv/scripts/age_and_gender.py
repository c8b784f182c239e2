import cv2
from recording import arguments, describe, picture, record

MEAN = (78.4263377603, 87.7689143744, 114.895847746)
face = picture(120, 140)
for name, proto, model in zip(("age", "gender"), arguments[::2], arguments[1::2], strict=True):
    net = cv2.dnn.readNet(model, proto)
    record(f"{name} layers", describe(net))
    net.setInput(cv2.dnn.blobFromImage(face, 1 / 64, (227, 227), MEAN, swapRB=False))
    predictions = net.forward()
    record(name, (predictions, predictions[0].argmax()))

    classifier = cv2.dnn_ClassificationModel(net)
    classifier.setInputScale(1 / 64)
    classifier.setInputMean(MEAN)
    record(f"{name} classified", classifier.classify(face))
    record(f"{name} again", classifier.setEnableSoftmaxPostProcessing(True).classify(face))
