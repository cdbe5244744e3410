"""The classes of the geometry network, and the typed names that mean each."""

from zs3d_jax.io.names import name_key

# In the order of the network's outputs. Each class lists its names, the plainest first.
GEOMETRY_CLASSES: dict[str, tuple[str, ...]] = {
    "ceiling": ("ceiling",),
    "floor": ("floor", "flooring", "ground"),
    "wall": ("wall",),
    "beam": ("beam", "girder", "joist", "ceiling beam"),
    "column": ("column", "pillar", "pilaster"),
    "window": ("window", "window frame", "glazing"),
    "door": ("door", "doorway", "door frame"),
    "table": ("table", "dining table", "coffee table", "conference table", "meeting table", "side table"),
    "desk": ("desk", "office desk", "workstation", "writing desk"),
    "chair": ("chair", "office chair", "armchair", "seat", "dining chair", "swivel chair"),
    "sofa": ("sofa", "couch", "settee", "loveseat"),
    "bookcase": ("bookcase", "bookshelf", "shelf", "shelving", "shelving unit"),
    "board": ("whiteboard", "board", "blackboard", "chalkboard", "notice board", "bulletin board"),
    "bed": ("bed", "mattress"),
    "cabinet": (
        "cabinet",
        "cupboard",
        "wardrobe",
        "dresser",
        "filing cabinet",
        "kitchen cabinet",
        "sideboard",
    ),
    "counter": ("counter", "countertop", "worktop", "kitchen counter"),
    "curtain": ("curtain", "drape"),
    "shower curtain": ("shower curtain",),
    "refrigerator": ("refrigerator", "fridge", "refridgerator"),  # the last is ScanNet's spelling
    "toilet": ("toilet", "wc", "toilet bowl"),
    "sink": ("sink", "washbasin", "basin"),
    "bathtub": ("bathtub", "bath", "tub"),
    "picture": ("picture", "painting", "picture frame", "artwork"),
    "screen": ("monitor", "screen", "television", "tv", "display", "computer monitor"),
    "lamp": ("lamp", "light", "light fixture", "lighting", "ceiling light", "luminaire"),
    "plant": ("plant", "potted plant", "houseplant"),
    "bin": ("trash can", "bin", "waste bin", "wastebasket", "garbage can", "dustbin", "trash bin"),
    "clutter": ("clutter",),
}
# Where a class belongs when it is not asked for, but a broader one is.
KIND_OF = {
    "desk": "table",
    "counter": "table",
    "shower curtain": "curtain",
    "column": "wall",
    "beam": "ceiling",
}


def _plural(name: str) -> str:
    if name.endswith("f"):
        return name[:-1] + "ves"
    return name + ("es" if name.endswith(("s", "ch")) else "s")


_BY_KEY = {
    name_key(form): known
    for known, names in GEOMETRY_CLASSES.items()
    for name in names
    for form in (name, _plural(name))
}


def geometry_class(name: str) -> str | None:
    """The class that a typed name means, in any case, singular or plural; None if there is none."""
    return _BY_KEY.get(name_key(name))
