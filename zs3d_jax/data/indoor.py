"""The classes of generated rooms, in the order of their labels and of the geometry network's outputs."""

GEOMETRY_CLASSES = (
    *("ceiling", "floor", "wall", "beam", "column", "window", "door", "table", "desk", "chair", "sofa"),
    *("bookcase", "board", "bed", "cabinet", "counter", "curtain", "shower curtain", "refrigerator"),
    *("toilet", "sink", "bathtub", "picture", "screen", "lamp", "plant", "bin", "clutter"),
)
