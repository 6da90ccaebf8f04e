"""What the compiled parts of the tree growers pass to each other.

An entry is a row's rank in one column, shifted above the row's number, so that entries sort as the values do.
A tally is the weight of some rows, then either their weighted sum or the weight of each class.
"""

import gc
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from deviance.runtime.compiled import compiled

# The parts work in arrays that their callers made. Counting references to those would make threads queue.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
kernel = compiled(calls_siblings=True, **_OPTIONS)
_INNER_OPTIONS: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
inner: Any = njit(**_INNER_OPTIONS)  # compiled into the kernels that call it, and cached with them
inlined: Any = njit(forceinline=True, **_INNER_OPTIONS)  # on a small node, passing arrays costs more than the work
merged: Any = njit(inline="always", **_INNER_OPTIONS)  # has one caller, so compiling it apart would only take longer
integer: Any = np.int64  # numba compiles a function afresh for a constant argument, or a narrower one


def run(large_kernel: Any, *arguments: Any) -> Any:
    """Calls it. Compiling makes millions of objects, so the first call pauses the garbage collector."""
    if large_kernel.overloads or not gc.isenabled():
        return large_kernel(*arguments)
    gc.disable()
    try:
        return large_kernel(*arguments)
    finally:
        gc.enable()


def _keep_small(_: Any) -> tuple:
    """Tells the compiler not to unroll or vectorise the caller's loops. They are short, and compiling would not be."""

    def mark(context: Any, builder: Any, *_: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    return types.none(), mark


def _prefetch(_: Any, array: Any, index: Any) -> tuple:
    """Asks for an element's memory without waiting for it."""

    def ask(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        address, flags = (
            builder.bitcast(element, cgutils.voidptr_t),
            map(cgutils.int32_t, (0, 3, 1)),
        )  # read, keep, data
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind), [address, *flags])
        return context.get_dummy_value()

    return types.none(array, types.uint64), ask


keep_small: Any = intrinsic(_keep_small)
prefetch: Any = intrinsic(_prefetch)


@inlined
def case_at(cases: np.ndarray, entries: np.ndarray, at: int) -> Any:
    """For a walk along the entries. A long table's cases are out of the cache, so a later one is sent for."""
    if at + _AHEAD < len(entries):
        prefetch(cases, np.uint32(entries[np.uint64(at + _AHEAD)]))
    return cases[np.uint32(entries[at])]


RANK_SHIFT = 32
ROW_MASK = 2**RANK_SHIFT - 1
LEFT, RIGHT, NEITHER = 0, 1, 2
SQUARES, GINI, ENTROPY = 0, 1, 2  # the Gini index of two classes is twice the sum of squares of 0 and 1
CLEARLY = 1 + 1e-11  # a later split must be this much better, so that rounding breaks no tie
NEGLIGIBLE = 1e-10
_AHEAD = 48  # entries

CASE = np.dtype([("y", "f8"), ("weight", "f8")])
SPLIT = np.dtype(
    [
        ("score", "f8"),  # the fall in impurity; for a surrogate, the weight that it sends as the primary split does
        ("cut", "f8"),
        ("below", "i8"),  # the entries on each side of the cut
        ("above", "i8"),
        ("start", "i8"),  # for a grouping, its stretch of the list of levels, each of which is 2 * code + side
        ("stop", "i8"),
        ("column", "i4"),
        ("count", "i4"),  # the rows that it can judge; for a surrogate, those that were left to it
        ("flipped", "i4"),  # 1 if the sides are swapped
        ("gap_side", "i4"),  # always NEITHER, but saved trees have it
    ]
)
NODE = np.dtype(
    [
        ("weight", "f8"),
        ("mean", "f8"),
        ("risk", "f8"),  # the sum of squares, or the weight outside the commonest class
        ("complexity", "f8"),  # the price of a split at which this node becomes a leaf
        ("branch_risk", "f8"),  # of the leaves that are still under it at that price
        ("judged", "f8"),  # the weight that the primary split can judge
        ("majority", "f8"),  # the greater part of that
        ("branch_splits", "i4"),
        ("start", "i4"),  # its stretch of the rows
        ("size", "i4"),
        ("depth", "i4"),
        ("parent", "i4"),
        ("left", "i4"),  # 0 for a leaf; the right child comes next
        ("split", "i4"),  # the primary split, which its competitors and then its surrogates follow
        ("competitors", "i4"),
        ("surrogates", "i4"),
        ("default", "i4"),  # the side for a row that no split can judge
    ]
)


class Rules(NamedTuple):
    """Of a single tree."""

    classes: int  # 0 for numbers
    impurity: int
    min_split: int  # rows
    min_bucket: int
    max_depth: int
    competitors: int
    surrogates: int
    price: float  # the fall in risk that a split must exceed


class Sample(NamedTuple):
    entries: np.ndarray  # by column, sorted within each node's stretch
    gap: int  # the least entry of a gap
    levels: np.ndarray  # by column: how many, or 0 if its values have an order
    cases: np.ndarray


def impurity_for(classes: int, entropy: bool = False) -> int:
    return ENTROPY if entropy else GINI if classes > 2 else SQUARES
