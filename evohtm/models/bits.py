"""Operations on 64-bit words, for kernels."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from evohtm.models.jit import FEATURES, PROCESSOR, step
from evohtm.models.simd import Emitter, emits

ZERO, ONE = np.uint64(0), np.uint64(1)


def new_seed(rng: np.random.Generator) -> np.uint64:
    """Return a seed for `random_word`."""
    return rng.integers(2**64, dtype=np.uint64)


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    return emits(types.int64(types.uint64), lambda e: e.builder.ctpop(e.values[0]))


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """Return the position of the lowest set bit."""
    return emits(types.int64(types.uint64), lambda e: e.builder.cttz(e.values[0], ir.IntType(1)(0)))


@intrinsic
def bit_length(_: Any, word: Any) -> Any:
    def emit(e: Emitter) -> Any:
        return e.builder.sub(e.result(64), e.builder.ctlz(e.values[0], ir.IntType(1)(0)))

    return emits(types.int64(types.uint64), emit)


@step
def bit(position: int) -> np.uint64:
    """Return a word with one bit set: the one that `position` has within its word."""
    return ONE << np.uint64(position & 63)


@step
def random_word(seed: np.uint64, index: int) -> np.uint64:
    """Return word number `index` of the SplitMix64 stream that starts at `seed`."""
    word = seed + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@step
def random_below(seed: np.uint64, index: int, bound: int) -> int:
    return int(np.int64(random_word(seed, index) >> np.uint64(33))) * bound >> 31


@step
def extract(word: np.uint64, mask: np.uint64) -> np.uint64:
    """Return the bits of `word` that `mask` selects, moved together at the low end."""
    packed, word = ZERO, word & mask
    while word:
        packed |= bit(popcount(mask & (bit(lowest_bit(word)) - ONE)))
        word &= word - ONE
    return packed


@step
def deposit(packed: np.uint64, mask: np.uint64) -> np.uint64:
    """Return the inverse of `extract`: the low bits of `packed`, spread over the set bits of `mask`."""
    word = ZERO
    while packed and mask:
        word |= (packed & ONE) << np.uint64(lowest_bit(mask))
        packed, mask = packed >> ONE, mask & (mask - ONE)
    return word


def _bmi2(name: str) -> Any:
    @intrinsic
    def instruction(_: Any, word: Any, mask: Any) -> Any:
        signature = types.uint64(types.uint64, types.uint64)
        return emits(signature, lambda e: e.call(f"llvm.x86.bmi.{name}.64", *e.values))

    return instruction


# Most x86 processors do each of the two in one instruction. AMD's before Zen 3 only emulate it, slowly.
if "+bmi2" in FEATURES and PROCESSOR not in ("bdver4", "znver1", "znver2"):
    extract, deposit = _bmi2("pext"), _bmi2("pdep")
