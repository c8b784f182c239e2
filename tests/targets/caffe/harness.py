"""Writes networks and runs them in real Caffe. One child process serves the whole test run."""

import re

from netferry.options import WriteOptions
from netferry.targets.base import RunOptions
from netferry.targets.caffe import TARGET

from support.graphs import assert_results, feeds_for
from support.programs import caffe_python


def write(network, path, **options):
    writing = WriteOptions(**options)
    TARGET.write(TARGET.prepare(network, writing), path, writing, dict)


def in_caffe(path, expose=()):
    return TARGET.open(path, RunOptions(expose=expose, oracle_path=caffe_python()))


def assert_matches(network, path, others=(), **options):
    """`others` is the same network at other sizes."""
    write(network, path, **options)
    runner = in_caffe(path)
    for each in (network, *others):
        feeds = feeds_for(each)
        results = runner.run(feeds)
        assert results.keys() == each.outputs.keys()
        assert_results(each, results, feeds)


def run_case(case, path):
    runner = in_caffe(path)
    feeds = dict(zip(runner.inputs, case.arrays, strict=True))
    return feeds, runner.run(feeds)


def assert_matches_case(case, path, *flags):
    assert case.convert(path, "--no-verify", *flags) == 0
    results = run_case(case, path)[1]
    assert results.keys() == {spec["name"] for spec in case.spec["outputs"]}
    case.check(results)


def layers(path):
    """The name, type, bottoms and tops of each layer of a tidy prototxt."""
    found = []
    for body in re.split(r"\blayer\s*\{", path.read_text(encoding="utf-8"))[1:]:
        name, kind, bottoms, tops = (
            re.findall(rf'\b{key}: *"(.*?)"', body) for key in ("name", "type", "bottom", "top")
        )
        found.append((name[0], kind[0], bottoms, tops))
    return found


def kinds(path):
    return [kind for _, kind, _, _ in layers(path) if kind != "Input"]
