import cv2
from recording import arguments, outcome, picture, record

frame = picture(200, 150)
for files in zip(arguments[::2], arguments[1::2], strict=True):
    net = cv2.dnn.readNet(*files)
    model = cv2.dnn.DetectionModel(net)
    model.setInputScale(1 / 64).setInputMean((120, 110, 100))
    results = {"declared size": outcome(model.detect, frame, 0.3)}
    model.setInputSize(64, 48).setInputSwapRB(True)
    results["predict"] = model.predict(frame)
    results["all"] = model.detect(frame, confThreshold=0.25)
    results["by class"] = model.detect(frame, confThreshold=0.25, nmsThreshold=0.3)
    results["none"] = model.detect(frame, 1.5, 0.3)
    model.setNmsAcrossClasses(True)
    results["across"] = model.detect(frame, 0.25, 0.3)
    model.setInputParams(0.01, (32, 32), 127.5, crop=True)
    results["cropped"] = model.detect(frame, 0.25)
    for label, result in results.items():
        record(f"{files[0]} {label}", result)
