"""Groups of nodes that grow as edges join them (union-find). `parents` starts as 0, 1, 2, ..."""

import numpy as np

from evaluators.numerics.arrays import Ints
from evaluators.numerics.compiling import in_place_kernel, inline, kernel


@inline
def _root(parents: Ints, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]  # Halving the path keeps later searches short.
        node = parents[node]
    return node


@in_place_kernel
def join(parents: Ints, first: int, second: int) -> None:
    """Put two nodes in one group. Afterwards both have its lowest node as their parent."""
    first_root = _root(parents, first)
    second_root = _root(parents, second)
    root = min(first_root, second_root)
    for node in (first_root, second_root, first, second):
        parents[node] = root


@kernel
def numbered(parents: Ints) -> Ints:
    """Return each node's group, counted from 0 in the order of their lowest nodes."""
    groups = np.empty(len(parents), np.uint32)
    count = 0
    for node in range(len(parents)):
        if parents[node] == node:
            groups[node] = count
            count += 1
        else:
            groups[node] = groups[parents[node]]  # A parent is always lower than its child.
    return groups
