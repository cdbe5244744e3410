"""Class colours, the same in files, pages and figures."""

import numpy as np

OTHER = np.array([160, 160, 160], np.uint8)
# The first classes' colours. Each later one is the farthest from all before it.
FIRST = bytes.fromhex(
    "9ecae9 e3cfa3 5f86b3 7a5c3e 8f6bc8 2e9e5b e4372e f59a23 "
    "12c4c0 ee6fb5 b5cc2e 1c3f9e 8c1d4f f5dc28 0c5c54 a3e8b0"
)


def class_colours(count: int) -> np.ndarray:
    """(count, 3) uint8. A colour depends on its index alone, and none is grey."""
    colours = list(np.frombuffer(FIRST, np.uint8).reshape(-1, 3).astype(int))
    spare = np.mgrid[20:246:25, 20:246:25, 20:246:25].reshape(3, -1).T
    spare = spare[np.ptp(spare, axis=1) >= 50]

    def distances(colour: np.ndarray) -> np.ndarray:
        return (spare - colour) ** 2 @ [3, 4, 2]  # The eye tells greens apart best.

    nearest = np.min([distances(colour) for colour in [OTHER, *colours]], axis=0)
    while len(colours) < count and nearest.any():
        colours.append(spare[nearest.argmax()])
        nearest = np.minimum(nearest, distances(colours[-1]))
    return np.array(colours, np.uint8)[np.arange(count) % len(colours)]


def named_colours(classes: list[str]) -> np.ndarray:
    """As `class_colours`, with grey for a last class named `other`."""
    colours = class_colours(len(classes))
    if classes[-1:] == ["other"]:
        colours[-1] = OTHER
    return colours
