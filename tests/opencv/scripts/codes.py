"""OpenCV's own classes that took Caffe files: WeChat's QR reader and the barcode detector."""

import cv2
from recording import arguments, record

code = cv2.resize(cv2.QRCodeEncoder.create().encode("ferry"), None, fx=3, fy=3, interpolation=cv2.INTER_NEAREST)
reader = cv2.wechat_qrcode_WeChatQRCode(*arguments)
for margin in (30, 150):
    picture = cv2.copyMakeBorder(code, margin, margin, 2 * margin, margin, cv2.BORDER_CONSTANT, value=255)
    record(f"margin {margin}", reader.detectAndDecode(picture))
record("without files", cv2.wechat_qrcode.WeChatQRCode().detectAndDecode(picture)[0])
detector = cv2.barcode.BarcodeDetector(*arguments[2:])
record("barcodes", (isinstance(detector, cv2.barcode.BarcodeDetector), detector.detectAndDecode(picture)[0]))
