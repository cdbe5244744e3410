"""Settings as dataclass fields. Each field is a flag; this module imports nothing slow."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from zs3d_jax.io.errors import InputError

AXES = ("x", "y", "z", "-x", "-y", "-z")
UNIT_NAMES = ("m", "cm", "mm", "in", "ft")
POINT_FORMATS = ("ply", "las", "laz", "e57", "npy")
PAINTS = ("class", "input")
MIN_STOREY = 1.5  # Metres from one floor to the next.
MIN_UNIT, MAX_UNIT = 1e-12, 1e12  # In metres. Far beyond any scan's, and squares of lengths stay finite.


@dataclasses.dataclass(frozen=True)
class Rule:
    help: str = ""
    choices: Sequence[str] = ()
    least: float = -math.inf
    most: float = math.inf
    role: str = "method"
    check: Callable[[Any], Any] | None = None

    @classmethod
    def of(cls, field: dataclasses.Field) -> "Rule":
        return cls(**field.metadata)


def setting(default: Any, help: str = "", **rule: Any) -> Any:
    """A field with a help text, and optionally `choices`, `least`, `most`, a `check` and a `role`:

    method    part of the run's identity: a resume must repeat it
    backbone  the same, and `--backbone_from` takes it from the run that trained the backbone
    scoring   the same, but training never reads it: `evaluate` may change it, and runs share every stage
    input     says where something is: a resume compares the contents, so files may move
    free      does not affect the weights
    derived   worked out by the program, and so not a flag
    """
    return dataclasses.field(default=default, metadata={"help": help, **rule})


def up_axis_setting() -> Any:
    return setting(
        "",
        "The up axis. Default: as the file states it, or as a scan shows it.",
        choices=("", *AXES),
        role="input",
    )


def units_setting() -> Any:
    return setting(
        "",
        f"The unit: {', '.join(UNIT_NAMES)}, or a number of metres to one unit of the file. "
        "Default: as the file states it, or as a scan shows it. A shape keeps the unit that its file states.",
        check=parse_units,
        role="input",
    )


def floors_setting() -> Any:
    text = "A scan: its storeys' floor heights in metres, comma-separated. Default: as the scan shows them."
    return setting("", text, check=parse_floors)


def parse_floors(floors: str | Sequence[float] | None) -> list[float]:
    """Heights in metres, the lowest first."""
    fix = "Give each storey's floor height in metres, with points for decimals, as in --floors=0,3.64."
    try:
        heights = sorted(
            map(float, listed(floors) if isinstance(floors, str) else () if floors is None else floors)
        )
    except (TypeError, ValueError):
        raise InputError(f"--floors={floors} is not a list of numbers. {fix}") from None
    if not all(map(math.isfinite, heights)) or any(
        b - a < MIN_STOREY for a, b in itertools.pairwise(heights)
    ):
        raise InputError(
            f"--floors={floors} needs finite heights that are at least {MIN_STOREY:g} m apart. {fix}"
        )
    return heights


def parse_units(units: str | float | None) -> str | float | None:
    """A unit's name as it is, a number of metres as a float, and None for no unit."""
    if units is None or units in ("", *UNIT_NAMES):
        return units or None
    with contextlib.suppress(TypeError, ValueError):
        if MIN_UNIT <= float(units) <= MAX_UNIT:
            return float(units)
    raise InputError(
        f"Unknown units {units!r}. Set --units to one of {', '.join(UNIT_NAMES)}, "
        "or to the metres to one unit of the file as a positive number, such as 0.25."
    )


def listed(text: str) -> list[str]:
    """The entries of a comma-separated flag."""
    return [entry.strip() for entry in text.split(",") if entry.strip()]


@dataclasses.dataclass(frozen=True)
class Settings:
    """Checks each field against its choices and range."""

    def __post_init__(self) -> None:
        for name, field in self.flags().items():
            value, rule = getattr(self, name), Rule.of(field)
            if rule.check:
                rule.check(value)
            if rule.choices and value not in rule.choices:
                choices = ", ".join(filter(None, rule.choices))
                raise InputError(f"--{name}={value} is unknown. Choose from: {choices}.")
            if isinstance(value, int | float) and not (
                math.isfinite(value) and rule.least <= value <= rule.most
            ):
                upper = f" and at most {rule.most}" if rule.most < math.inf else ""
                raise InputError(f"--{name}={value} is out of range. Give at least {rule.least}{upper}.")

    @classmethod
    def flags(cls) -> dict[str, dataclasses.Field]:
        return {field.name: field for field in dataclasses.fields(cls) if Rule.of(field).role != "derived"}

    @classmethod
    def from_flags(cls, given: Mapping[str, Any]) -> Self:
        """From its own flags among those given."""
        return cls(**{name: given[name] for name in cls.flags() if name in given})

    def values(self, *roles: str) -> dict[str, Any]:
        """Those of the given roles; by default, every flag's."""
        flags = self.flags().items()
        return {
            name: getattr(self, name) for name, field in flags if not roles or Rule.of(field).role in roles
        }


@dataclasses.dataclass(frozen=True)
class TrainingSettings(Settings):
    """What every stage of training needs."""

    seed: int = setting(0, "Seeds every random choice.", least=0, most=2**31 - 1)
    max_steps: int = setting(0, "Caps the steps of every stage; 0 for no cap.", least=0)

    def capped(self, steps: int) -> int:
        return min(steps, self.max_steps or steps)
