"""Class colours, the same in files, pages and figures."""

import numpy as np

OTHER = np.array([160, 160, 160], np.uint8)
# The first classes' colours. Each later one is the farthest from all before it.
FIRST = bytes.fromhex(
    "9ecae9 e3cfa3 5f86b3 7a5c3e 8f6bc8 2e9e5b e4372e f59a23 12c4c0 ee6fb5 b5cc2e 1c3f9e 8c1d4f f5dc28 0c5c54"
)
# Ottosson's OKLab: from linear RGB to the cones' responses, and from their cube roots to lightness and two hues.
TO_CONES = np.array([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.63]])
TO_LAB = np.array([[0.2105, 0.7936, -0.0041], [1.978, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]])
LIGHTNESS = 0.5  # It counts for less than hue, since the pages shade every colour.


def perceived(colours: np.ndarray) -> np.ndarray:
    """(..., 3) from 0 to 255 -> places whose distances say how well the eye tells them apart."""
    return np.cbrt((colours / 255) ** 2.2 @ TO_CONES.T) @ TO_LAB.T * (LIGHTNESS, 1, 1)


def class_colours(count: int) -> np.ndarray:
    """(count, 3) uint8. A colour depends on its index alone, and none is grey."""
    colours = list(np.frombuffer(FIRST, np.uint8).reshape(-1, 3).astype(int))
    spare = np.mgrid[20:246:25, 20:246:25, 20:246:25].reshape(3, -1).T
    spare = spare[(np.ptp(spare, axis=1) >= 50) & (spare.max(1) >= 95)]  # Neither grey nor near black.
    places = perceived(spare)

    def distances(colour: np.ndarray) -> np.ndarray:
        return np.linalg.norm(places - perceived(colour), axis=1)

    nearest = np.min([distances(colour) for colour in [OTHER, *colours]], axis=0)
    while len(colours) < min(count, len(spare)):
        colours.append(spare[nearest.argmax()])
        nearest = np.minimum(nearest, distances(colours[-1]))
    return np.array(colours, np.uint8)[np.arange(count) % len(colours)]


def named_colours(classes: list[str]) -> np.ndarray:
    """As `class_colours`, with grey for a last class named `other`."""
    colours = class_colours(len(classes))
    if classes[-1:] == ["other"]:
        colours[-1] = OTHER
    return colours
