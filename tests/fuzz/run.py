"""Fuzzes one parser with atheris, for a time counted in processor seconds.

    PYTHONPATH=tests python -m fuzz.run cfg FOLDER [SECONDS]

The corpus grows in FOLDER. Each distinct failure is saved there with its traceback, and the run goes on.
"""

import hashlib
import os
import random
import resource
import signal
import sys
import time
import traceback
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["netferry"], enable_loader_override=False):
    from fuzz.mutations import mutate
    from fuzz.parsers import PARSERS, attempt

name, folder, seconds = sys.argv[1], Path(sys.argv[2]), float([*sys.argv, 600][3])
seeds, counts = PARSERS[name][0](), {"runs": 0, "converted": 0, "failures": 0}


def too_slow(*_):
    raise TimeoutError("one input took over 10 s")


def one_input(data):
    """The first byte picks the model that goes with damaged weights."""
    if time.process_time() > seconds:
        print(name, counts, flush=True)
        os._exit(counts["failures"] > 0)
    counts["runs"] += 1
    signal.setitimer(signal.ITIMER_PROF, 10)
    try:
        counts["converted"] += attempt(name, data[1:], seeds[sum(data[:1]) % len(seeds)][1])
    except Exception as error:
        frames = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
        place = [frame for frame in frames if "netferry" in frame[0]][-1:]
        path = folder / f"{type(error).__name__}-{hashlib.sha256(repr(place).encode()).hexdigest()[:8]}"
        if not path.exists():
            counts["failures"] += 1
            path.write_bytes(data)
            path.with_suffix(".txt").write_text(traceback.format_exc(), errors="replace")


def mutator(data, limit, seed):
    chance = random.Random(seed)
    return atheris.Mutate(data, limit) if chance.random() < 0.5 else (data[:1] + mutate(data[1:], chance))[:limit]


(folder / "corpus").mkdir(parents=True, exist_ok=True)
for index, (data, _) in enumerate(seeds):
    (folder / "corpus" / f"seed-{index}").write_bytes(bytes([index]) + data)
warnings.simplefilter("error")
signal.signal(signal.SIGPROF, too_slow)
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))  # A claimed size that gets allocated is a MemoryError.
flags = [
    "-timeout=86400",
    "-rss_limit_mb=0",
    "-max_len=32000",
    "-verbosity=0",
    "-report_slow_units=86400",
    f"-artifact_prefix={folder}/",
]
atheris.Setup([sys.argv[0], str(folder / "corpus"), *flags], one_input, custom_mutator=mutator)
atheris.Fuzz()
