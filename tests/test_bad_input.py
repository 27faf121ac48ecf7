"""Mutated input gets a clear refusal, and disturbs nobody. `benchmarks/fuzz.py` runs the same targets for longer."""

import random

import pytest

from support.fuzz_seeds import mutate
from support.fuzz_targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_mutations_of_valid_input(name):
    seeds, make = TARGETS[name]
    chance = random.Random(name)
    with make() as target:
        assert all(target(seed) for seed in seeds)
        outcomes = [target(mutate(chance, seeds)) for _ in range(300)]
    assert False in outcomes
