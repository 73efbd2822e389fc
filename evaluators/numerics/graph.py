"""Walks over a graph whose node s has the edges `targets[offsets[s]:offsets[s + 1]]`."""

import numpy as np

from evaluators.numerics.arrays import Flags, Ints
from evaluators.numerics.compiling import kernel


@kernel
def reachable(offsets: Ints, targets: Ints, usable: Flags, sources: Flags) -> Flags:
    """Return the nodes that the usable edges lead to from the sources, the sources included."""
    seen = np.zeros(len(sources), np.bool_)
    stack = np.empty(len(sources), np.int32)
    height = 0
    for node in range(len(sources)):
        if sources[node]:
            seen[node] = True
            stack[height] = node
            height += 1
    while height:
        height -= 1
        node = stack[height]
        for edge in range(offsets[node], offsets[node + 1]):
            if usable[edge] and not seen[targets[edge]]:
                seen[targets[edge]] = True
                stack[height] = targets[edge]
                height += 1
    return seen


@kernel
def successors_first(offsets: Ints, targets: Ints) -> Ints:
    """Order the nodes so that each comes after its successors, except where an edge closes a cycle."""
    size = len(offsets) - 1
    order = np.empty(size, np.int32)
    stack = np.empty(size, np.int32)
    next_edge = np.full(size, -1, np.int32)
    done = 0
    for root in range(size):
        if next_edge[root] >= 0:
            continue
        stack[0] = root
        next_edge[root] = offsets[root]
        height = 1
        while height:
            node = stack[height - 1]
            if next_edge[node] == offsets[node + 1]:
                order[done] = node
                done += 1
                height -= 1
                continue
            target = targets[next_edge[node]]
            next_edge[node] += 1
            if next_edge[target] < 0:
                stack[height] = target
                next_edge[target] = offsets[target]
                height += 1
    return order
