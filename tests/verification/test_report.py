"""`--report`, as a real browser shows it."""

import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

import netferry

from support import programs
from support.cases import case
from support.sabotage import change_weight, editing, node_named, write_onnx

SHAPES = programs.ROOT / "examples" / "shapes.cfg"
PICTURE = SHAPES.with_suffix(".png")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data + " "

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


def test_it_shows_the_verdict_the_layers_the_boxes_and_the_rewrites(tmp_path):
    netferry.convert(SHAPES, output=tmp_path / "model.onnx", image=PICTURE, report=tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    found = netferry.load(SHAPES).layers
    for words in ("Verified", "1x3x160x160", "Folded a scale and shift", found[0]):
        assert words in page.text
    assert len(page.all("rect")) == len(found) - 1  # The head's buffer is no step on the way to its boxes.
    captions = [image["alt"].rpartition(": ")[2] for image in page.all("img")]
    assert captions[0] == captions[1] != "0 boxes"
    links = [value for _, attributes in page.tags for key, value in attributes.items() if key in ("src", "href")]
    assert all(link.startswith("data:image/jpeg") for link in links)


def test_a_class_is_shown_by_its_name(tmp_path):
    model, report = case("keras/net-teachable-machine").model, tmp_path / "report.html"
    netferry.convert(model, output=tmp_path / "m.onnx", names=["<a>", "<b>", "<c>"], image=PICTURE, report=report)
    captions = [image["alt"] for image in Page(report.read_text(encoding="utf-8")).all("img")]
    assert len(captions) == 2 and all(re.search("class <[abc]>", caption) for caption in captions)


def test_a_browser_draws_a_mismatch(tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    programs.need(browser, "Chromium", "apt-get install chromium")
    path, report, shot = tmp_path / "model.onnx", tmp_path / "report.html", tmp_path / "shot.png"
    netferry.convert(SHAPES, output=path, verify=False)
    with editing(path) as model:
        change_weight(model, node_named(model, "convolutional_3/Conv"))
    assert not netferry.verify(SHAPES, converted=path, image=PICTURE, report=report)
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--window-size=1000,1000", "--dump-dom"]
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'profile'}", f"--screenshot={shot}", report.as_uri()]
    page = Page(subprocess.run(command, capture_output=True, check=True, timeout=300).stdout.decode())
    assert "Mismatch" in page.text
    assert [bar["class"] for bar in page.all("rect")].index("wrong") == 3
    pixels = np.asarray(Image.open(shot).convert("RGB")).astype(int)

    def area(colour):
        return (np.abs(pixels - colour).max(2) < 10).sum()

    colours = Image.open(PICTURE).convert("RGB").getcolors(2**24)
    assert area((0xC2, 0x2A, 0x2A)) > 1000  # The red bar.
    assert area(max(colours)[1]) > 50_000  # The images' background.


def test_names_stay_text_and_a_failed_conversion_is_reported(tmp_path):
    name = '"><script>alert(1)</script>\x1b'
    steps = [("Exp", ["x"], name, {}), ("Tanh", [name], "</svg><img src=x>", {})]
    source = write_onnx(tmp_path / "a&b.onnx", steps, {}, {"x": (1, 999)})
    with pytest.raises(netferry.Mismatch):
        netferry.convert(source, output=tmp_path / "model.onnx", tolerance=0, report=tmp_path / "report.html")
    assert {path.name for path in tmp_path.iterdir()} == {source.name, "report.html"}
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert not page.all("script") + page.all("img")
    assert "<script>alert(1)</script>\\x1b" in page.text


@pytest.mark.parametrize(("report", "words"), [("absent/report.html", "cannot be written"), ("model.onnx", r"\.html")])
def test_a_report_that_cannot_be_written_stops_the_conversion(report, words, tmp_path):
    with pytest.raises(netferry.Error, match=words):
        netferry.convert(SHAPES, output=tmp_path / "model.onnx", report=tmp_path / report)
    assert not any(tmp_path.iterdir())
