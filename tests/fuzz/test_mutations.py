"""Seeded damage to each kind of file: the outcome is a conversion or `netferry.Error`."""

import random

import pytest

from fuzz.mutations import mutate
from fuzz.parsers import PARSERS, attempt


@pytest.mark.filterwarnings("error")
def test_a_bad_escape_in_a_pickle_is_damage():
    assert not attempt("checkpoint", b"\x80\x02ctorch\\g\nSize\n.", None)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", PARSERS)
def test_damaged_files(name):
    chance, seeds = random.Random(0), PARSERS[name][0]()
    outcomes = set()
    for _ in range(400):
        data, partner = chance.choice(seeds)
        outcomes.add(attempt(name, mutate(data, chance), partner))
    assert outcomes == {True, False}
