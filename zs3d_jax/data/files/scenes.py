"""A scene's nodes, which may share their children: a few lines of nested instances can describe billions."""

import functools
import graphlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from zs3d_jax.data.files.source import FormatError, check_limit, damaged

MAX_PARTS = 250_000  # Each costs about 0.1 ms to place.
# Any scene may have this many vertices or faces, which take up to 2 GB to join. More need a larger file:
# plain ones hold under 0.1 a byte, and compressed ones about 1, so this leaves room for much repetition.
ALWAYS_PLACED, MAX_PLACED_PER_BYTE = 20_000_000, 20

Node = TypeVar("Node", bound=Hashable)


class Size(NamedTuple):
    """What a node holds itself, without its children."""

    elements: int = 0  # Its vertices or its faces, whichever are more.
    parts: int = 1


def check_placed(elements: int, file_bytes: int) -> None:
    if elements > (limit := max(ALWAYS_PLACED, MAX_PLACED_PER_BYTE * file_bytes)):
        raise FormatError(
            f"comes to over {limit:,} vertices or faces once its parts are repeated, the limit for a file of "
            "its size. Export fewer copies, or split the scene."
        )
    check_limit(elements, "vertices or faces")


def check_parts(count: int) -> None:
    if count > MAX_PARTS:
        raise FormatError(
            f"has over {MAX_PARTS:,} parts, which is the limit. Merge them, or split the scene."
        )


def check_scene(
    roots: Sequence[Node],
    children: Callable[[Node], Sequence[tuple[Node, int]]],
    size: Callable[[Node], Size],
    file_bytes: int,
) -> None:
    """Refuses a scene over the limits, visiting each node once. Each child comes with its number of copies."""
    graph: dict[Node, Sequence[tuple[Node, int]]] = {}
    waiting, uses = list(roots), 0
    while waiting:
        if (node := waiting.pop()) not in graph:
            graph[node] = children(node)
            check_parts(uses := uses + len(graph[node]))
            waiting += [child for child, _ in graph[node]]
    totals: dict[Node, Size] = {}

    def total(own: Size, below: Sequence[tuple[Node, int]]) -> Size:
        # Copies are placed all at once, so they count as one part.
        check_parts(parts := own.parts + sum(totals[child].parts for child, _ in below))
        elements = max(own.elements, 0) + sum(totals[child].elements * copies for child, copies in below)
        check_placed(elements, file_bytes)
        return Size(elements, parts)

    order = graphlib.TopologicalSorter({node: [child for child, _ in graph[node]] for node in graph})
    try:
        for node in order.static_order():
            totals[node] = total(size(node), graph[node])
    except graphlib.CycleError:
        raise damaged("is damaged: one of its parts contains itself") from None
    total(Size(0, 0), [(root, 1) for root in roots])


def walk(
    roots: Sequence[Node],
    children: Callable[[Node], Sequence[Node]],
    transform: Callable[[Node], np.ndarray],
    size: Callable[[Node], Size],
    file_bytes: int,
) -> Iterator[tuple[Node, np.ndarray]]:
    """A scene's nodes, parents first, each with its (4, 4) place. A shared node comes once for each use."""
    children_of, transform_of = functools.cache(children), functools.cache(transform)
    check_scene(roots, lambda node: [(child, 1) for child in children_of(node)], size, file_bytes)
    waiting = [(root, np.eye(4)) for root in reversed(roots)]
    while waiting:
        node, above = waiting.pop()
        yield node, (place := above @ transform_of(node))
        waiting += [(child, place) for child in reversed(children_of(node))]
