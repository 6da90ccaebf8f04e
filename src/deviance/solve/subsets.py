"""Exact best subsets for least squares, by branch and bound on a small triangular factor.

A node has some terms fixed in the model, and holds what is left of the free ones and of the response. Its
children fix one more term and give up those before it, so one factorisation bounds all of them. Working with
residual vectors, and never their cross-products, keeps nearly collinear columns apart from aliased ones.
"""

import numpy as np

from deviance.data.columns import Array
from deviance.runtime.compiled import compiled

_NOTHING_LEFT = 1e-22  # the square of what remains of a column of unit length, when it is aliased
_WORTH_SORTING = 8  # free terms


@compiled(fastmath={"reassoc", "contract"})
def _dot(first: Array, second: Array, length: int) -> float:
    total = 0.0
    for i in range(length):
        total += first[i] * second[i]
    return total


@compiled(fastmath={"reassoc", "contract"})
def _sweep(vectors: Array, pivot: int, start: int, stop: int, length: int, shares: Array) -> bool:
    """Takes one vector out of others, and stores how much of it each had. False if nothing is left of it."""
    own = vectors[pivot]
    square = _dot(own, own, length)
    if square < _NOTHING_LEFT:
        return False
    norm = np.sqrt(square)
    shares[pivot] = norm
    for other in range(start, stop):
        vector = vectors[other]
        share = _dot(own, vector, length) / square
        shares[other] = share * norm
        for i in range(length):
            vector[i] -= share * own[i]
    return True


@compiled()
def _triangulate(vectors: Array, count: int, length: int, out: Array, scratch: Array, live: Array) -> None:
    """Gram-Schmidt on `count` vectors and then the response. Row j of `out` is vector j in the new basis."""
    out[: count + 1, : count + 1] = 0.0
    for j in range(count + 1):
        live[j] = _sweep(vectors, j, j + 1, count + 1, length, scratch)
        if live[j]:
            for other in range(j, count + 1):
                out[other, j] = scratch[other]


@compiled(fastmath={"reassoc", "contract"})
def _drop_costs(triangle: Array, count: int, live: Array, inverse: Array, costs: Array) -> None:
    """How much the residual sum of squares would rise without each column."""
    variances, estimates = np.zeros(count), np.zeros(count)
    for j in range(count):
        row = inverse[j]
        row[: j + 1] = 0.0
        if live[j]:
            row[j] = 1.0
            for k in range(j):
                share, earlier = triangle[j, k], inverse[k]
                for i in range(k + 1):
                    row[i] -= share * earlier[i]
            for i in range(j + 1):
                row[i] /= triangle[j, j]
                variances[i] += row[i] ** 2
                estimates[i] += row[i] * triangle[count, j]
    for j in range(count):
        costs[j] = estimates[j] ** 2 / variances[j] if live[j] else 0.0


@compiled()
def _sort_terms(
    triangle: Array, owners: Array, terms: int, live: Array, work: Array, inverse: Array, scratch: Array
) -> None:
    """Puts the strongest terms last, to be fixed first: giving them up then rules out the most."""
    count, totals = len(owners), np.zeros(terms)
    _drop_costs(triangle, count, live, inverse, scratch)
    for j in range(count):
        totals[owners[j]] += scratch[j]
    order = np.argsort(owners, kind="mergesort")
    order = order[np.argsort(totals[owners[order]], kind="mergesort")]
    for j in range(count + 1):
        source = triangle[order[j] if j < count else count]
        for i in range(count + 1):
            work[j, i] = source[i]
    owners[:] = owners[order]
    _triangulate(work, count, count + 1, triangle, scratch, live)


@compiled()
def _largest_promising(bound: float, size: int, owners: Array, sizes: Array, best: Array) -> int:
    """The largest size that these free columns can reach at which the bound beats the best so far."""
    room = size
    for j in range(len(owners)):
        room += sizes[owners[j]] if j == 0 or owners[j] != owners[j - 1] else 0
    promise = min(room, len(best) - 1)
    while promise >= size and bound >= best[promise, -1]:
        promise -= 1
    return promise


@compiled()
def _fix_term(
    triangle: Array, response: Array, bound: float, start: int, stop: int, count: int, work: Array, scratch: Array
) -> float:
    """Leaves in `work` a term's columns, then the first `count` and the response without them. Returns the RSS."""
    own = stop - start
    for j in range(own + count + 1):
        source = response if j == own + count else triangle[start + j if j < own else j - own]
        for i in range(stop + 1):
            work[j, i] = source[i]
    work[own + count, stop] = np.sqrt(bound)
    for j in range(own):
        _sweep(work, j, j + 1, own + count + 1, stop + 1, scratch)
    return _dot(work[own + count], work[own + count], stop + 1)


@compiled()
def _record(rss: float, size: int, chosen: Array, needs: Array, best: Array, members: Array) -> None:
    """Keeps the subset if it is among the best of its size and has every term that its terms need."""
    for pair in range(len(needs)):
        if chosen[needs[pair, 0]] and not chosen[needs[pair, 1]]:
            return
    at = best.shape[1] - 1
    while at > 0 and rss < best[size, at - 1]:
        best[size, at], members[size, at] = best[size, at - 1], members[size, at - 1]
        at -= 1
    best[size, at], members[size, at, :-1], members[size, at, -1] = rss, chosen, True
    # Some sizes cannot be made from the terms. A smaller subset stands in for them, so that they prune too.
    for larger in range(size + 1, len(best) if best.shape[1] == 1 else 0):
        if rss * (1 + 1e-9) + 1e-20 < best[larger, 0]:
            best[larger, 0], members[larger, 0, -1] = rss * (1 + 1e-9) + 1e-20, False


@compiled()
def search(
    vectors: Array, owners: Array, sizes: Array, needs: Array, deepest: int, best: Array, members: Array, signals: Array
) -> None:
    """Fills `best[size]` with the least sums of squares, and `members[size]` with their terms and then a
    flag that it is a real subset of that size. A subset has at most `deepest` terms.

    `vectors` has a row of unit length for each column, then the response. `owners` gives each column's term, with
    a term's columns together, and `sizes` what each term counts for. `signals[0]` counts the nodes, and the search
    stops if `signals[1]` is set.
    """
    width, terms = len(owners), len(sizes)
    held = np.zeros((deepest + 1, width + 1, width + 1))
    owner, live = np.zeros((deepest + 1, width), np.int64), np.zeros(width + 1, np.bool_)
    work, inverse = np.zeros((2, width + 1, max(width + 1, vectors.shape[1])))
    scratch, chosen = np.zeros(width + 1), np.zeros(terms, np.bool_)
    # For each depth: how many columns are still free, and the fixed terms' size, and the last of them.
    free, filled = np.zeros((2, deepest + 1), np.int64)
    fixed, last = np.zeros((2, deepest + 1), np.int64)
    work[: width + 1, : vectors.shape[1]] = vectors
    depth, count, length, fresh = 0, width, vectors.shape[1], True
    owner[0] = owners
    while depth >= 0 and not signals[1]:
        triangle, mine = held[depth], owner[depth]
        if fresh:
            signals[0] += 1
            _triangulate(work, count, length, triangle, scratch, live)
            if count >= _WORTH_SORTING and depth + 2 < deepest:
                _sort_terms(triangle, mine[:count], terms, live, work, inverse, scratch)
            free[depth], filled[depth], fresh = count, count, False
        stop, response = free[depth], triangle[filled[depth]]
        if stop == 0:
            chosen[last[depth]] = False
            depth -= 1
            continue
        term, start = mine[stop - 1], stop - 1
        while start > 0 and mine[start - 1] == term:
            start -= 1
        free[depth], size = start, fixed[depth] + sizes[term]
        # No subset of the free columns up to `stop` can do better than all of them.
        bound = _dot(response[stop:], response[stop:], filled[depth] + 1 - stop)
        promise = _largest_promising(bound, size, mine[:start], sizes, best)
        if promise < size:
            continue
        own, count = stop - start, start if promise > size and depth + 1 < deepest else 0
        chosen[term], rss = True, _fix_term(triangle, response, bound, start, stop, count, work, scratch)
        if rss < best[size, -1]:
            _record(rss, size, chosen, needs, best, members)
        if count == 0:
            chosen[term] = False
        elif promise == size + 1:
            _last_terms(work[own:], mine[:count], stop + 1, size, sizes, chosen, needs, best, members, inverse, scratch)
            chosen[term] = False
        else:
            for j in range(count + 1):
                work[j, : stop + 1] = work[own + j, : stop + 1]
            depth, length, fresh = depth + 1, stop + 1, True
            owner[depth, :count], fixed[depth], last[depth] = mine[:count], size, term


@compiled()
def _last_terms(
    vectors: Array,
    owners: Array,
    length: int,
    size: int,
    sizes: Array,
    chosen: Array,
    needs: Array,
    best: Array,
    members: Array,
    work: Array,
    scratch: Array,
) -> None:
    """With room for only one more term, trying each is cheaper than bounding them."""
    start, count = 0, len(owners)
    while start < count:
        term, own = owners[start], 1
        while start + own < count and owners[start + own] == term:
            own += 1
        if sizes[term] == 1:
            for j in range(own + 1):
                for i in range(length):
                    work[j, i] = vectors[start + j if j < own else count, i]
            for j in range(own):
                _sweep(work, j, j + 1, own + 1, length, scratch)
            rss = _dot(work[own], work[own], length)
            if rss < best[size + 1, -1]:
                chosen[term] = True
                _record(rss, size + 1, chosen, needs, best, members)
                chosen[term] = False
        start += own
