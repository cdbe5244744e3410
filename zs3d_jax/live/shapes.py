"""Editing a folder of shapes: an example is a shape that was moved to a class."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.api.examples import example_shapes
from zs3d_jax.api.model import Model
from zs3d_jax.api.settings import PredictSettings
from zs3d_jax.api.shapes import Classification, Question, ShapeModel
from zs3d_jax.features.shape_pictures import PicturedShape
from zs3d_jax.io.cache import file_digest
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key, same_thing
from zs3d_jax.io.progress import log
from zs3d_jax.live import saving
from zs3d_jax.live.finished import Change, Record
from zs3d_jax.live.finished_shapes import SavedShapes, recorded
from zs3d_jax.live.journal import Choices, Journal, Place
from zs3d_jax.live.remembering import RememberingModel
from zs3d_jax.live.requests import Request, field, item_of
from zs3d_jax.live.session import Session
from zs3d_jax.methods.pretrained.shapes import search_scores
from zs3d_jax.reporting import gallery
from zs3d_jax.reporting.escapes import printable
from zs3d_jax.semantics.vocabulary import OTHER

MAX_MATCHES = 60  # That a search shows.
Shape = tuple[str, Any, Any]  # Its file, the model's sample of it, and its preview.
Answers = tuple[Question, list[Classification]]


class ShapesSession(Session):
    kind = "shapes"
    model: RememberingModel
    found: Answers

    def __init__(
        self,
        models: Model,
        settings: PredictSettings,
        paths: Sequence[Path],
        read_shapes: Callable[[ShapeModel], Sequence[Shape]],
        write_outputs: Callable[[Any, Sequence[Classification], bool], None],
    ) -> None:
        """`read_shapes` and `write_outputs` are the functions that `predict` uses."""
        source = Path(settings.input).expanduser()
        outputs = [Path(flag).expanduser() for flag in (settings.out, settings.html) if flag]
        super().__init__(models, settings, source.resolve().name, outputs)
        self.root, self.paths = source if source.is_dir() else source.parent, paths
        self.read_shapes, self.write_outputs = read_shapes, write_outputs
        self._shown = False
        self._digests: dict[Path, tuple[tuple[int, ...], str]] = {}

    def identify(self) -> str:
        """A folder may gain and lose shapes, so each example and each saved answer has its own file's digest."""
        self.board.step("Reading the shapes")
        self._in_folder: dict[str, str] = {}
        for path in self.paths:
            with contextlib.suppress(OSError):  # Reading it as a shape reports that.
                self._in_folder[path.relative_to(self.root).as_posix()] = self._digest(path)
        return "shapes"

    def describe(self) -> Choices:
        self.board.step("Loading the model", note="The first use downloads it.")
        model, given = self.chosen.shapes, example_shapes(self.settings.examples)
        names = self._question(model, self.classes, given).labels
        self.board.step("Reading the shapes")
        self.shapes = self.read_shapes(model)
        self.files = [Path(file).relative_to(self.root).as_posix() for file, _, _ in self.shapes]
        samples = [sample for _, sample, _ in self.shapes]
        known = {self.root / file: sample for file, sample in zip(self.files, samples, strict=True)}
        self.board.step("Describing the shapes")
        self.model = RememberingModel(model.predictor, model.naming, known, samples, model.describe(samples))
        spelt = {name_key(name): name for name in (*names, OTHER)}
        examples: dict[Place, str] = {
            (str(path.absolute()), self._digest(path)): spelt[same_thing(name, spelt) or OTHER]
            for name, paths in given.items()
            for path in paths
        }
        return Choices([name for name in names if name_key(name) != OTHER], examples)

    def answer(self, choices: Choices) -> Answers:
        question = self._question(self.model, self.known_names(choices) or None, self._examples(choices))
        return question, self.model.answer(self.model.folder, question, self.settings.joint)

    def read_choices(self, journal: Journal) -> Choices:
        """A file in `examples/` counts as a copy that Save made if the input or the journal has the same shape."""
        names, examples = saving.read_saved_names(self.folder / saving.NAMES), dict[Place, str]()
        places = [
            *(edit.place for edit in (*journal.done, *journal.undone) if edit.place),
            *self._in_folder.items(),
        ]
        for name, file, copies in saving.read_example_shapes(self.folder / saving.SHAPES):
            names += [name] * (name_key(name) != OTHER)
            digest = file_digest(copies[0])
            if found := [at for at in places if at[1] == digest and Path(at[0]).name == file]:
                examples[found[0]] = name
                self.own.adopt(copies)
        return Choices([], {}).joined(Choices(names, examples))

    def read_saved(self, record: Record | None, choices: Choices, journal: Journal) -> list[str] | None:
        earlier = SavedShapes.of_record(record) if record else None
        marked = dict[str, str](
            edit.place for edit in journal.done if edit.place and not Path(edit.place[0]).is_absolute()
        )
        self._saved_shapes = saved = self.newest(
            earlier, lambda: SavedShapes.of_output(self.out, choices, self._in_folder, marked, earlier)
        )
        if not saved:
            return None
        saved.check_folder(self.root, self._in_folder, self.out)
        if saved.lost(self._in_folder):
            # Save then keeps a copy of --out, which has the rows of the shapes that are gone.
            self.own.disown(self.out)
        return list(dict.fromkeys(row["label"] for row in saved.rows.values()))

    def start_from_saved(self, before: Answers) -> None:
        assert self._saved_shapes
        self._finished = self._saved_shapes.reopened(self._places(), before[1])

    def over_saved(self, found: Answers, change: Change) -> Answers:
        return found[0], self._finished.merged(found[1], change)

    def parts(self) -> dict[str, Any]:
        answers = self.found[1]
        rows = [{"file": file, **vars(answer)} for file, answer in zip(self.files, answers, strict=True)]
        view = gallery.answers_view(rows)  # The page gets the pictures only once, as `scene`.
        names, labels = [*self.choices.names, OTHER], [answer.label for answer in answers]
        view["classes"] = [
            entry | {"name": printable(name), "count": labels.count(name)}
            for name, entry in zip(names, self.entries(names), strict=True)
        ]
        view["marks"] = [
            {"id": name, "place": place, "file": printable(place[0])}
            for place, name in self.choices.examples.items()
            if self._is_intact(place)
        ]
        parts: dict[str, Any] = {"labels": view}
        if not self._shown:
            self._shown = True
            previews = [preview for _, _, preview in self.shapes]
            parts["scene"] = list(map(gallery.card, self.files, previews))
        return parts

    def catch_up(self) -> None:
        """Shapes have no such work."""

    def place_of(self, request: Request) -> Place:
        return self._places()[item_of(request, len(self.files))]

    def write(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        self._check_unchanged()
        question, answers = self.found
        with self.own.replacing(*self.outputs):
            self.write_outputs(self.shapes, answers, question.allow_other)
        saving.write_example_shapes(self.folder / saving.SHAPES, self._examples(self.choices), self.own)
        return recorded(self.root, self._places(), answers).to_json(), {}

    def search(self, request: Request) -> list[tuple[int, float]]:
        """The shapes that best fit a `text`, or are most like an `item`, each with its score."""
        with self._turn():
            if "text" in request:
                scores = self._text_scores(field(request, "text", str))
            else:
                features = self.model.predictor.comparable(self.model.description)[0]
                scores = features @ features[item_of(request, len(features))]
        return [(int(item), float(scores[item])) for item in np.argsort(-scores, kind="stable")[:MAX_MATCHES]]

    def _text_scores(self, text: str) -> np.ndarray:
        """As `search` ranks. A run without pictures can only say how well the text fits as a class."""
        if not text.strip():
            raise InputError("Type what to find, such as `a sailing ship`.")
        if isinstance(self.model.folder[0], PicturedShape):
            return search_scores(self.model.folder, text)
        question = self.model.question([text], vectors=self.settings.vectors)
        return np.array([answer.match for answer in self.model.answer(self.model.folder, question)])

    def _question(self, model: ShapeModel, names: Any, examples: dict[str, list[Any]]) -> Question:
        flags, up_axis = self.settings, self.settings.up_axis or None
        return model.question(names, flags.hints, flags.vectors, examples, flags.allow_other, up_axis)

    def _places(self) -> list[Place]:
        return [(file, self._digest(self.root / file)) for file in self.files]

    def _examples(self, choices: Choices) -> dict[str, list[Path]]:
        examples: dict[str, list[Path]] = {}
        for place, name in choices.examples.items():
            if self._is_intact(place):
                examples.setdefault(name, []).append(self.root / place[0])
            else:
                log.warning("The example %s of %r is gone or has changed, so it is left out.", place[0], name)
        return examples

    def _is_intact(self, place: Place) -> bool:
        """Another folder may have other shapes under the same file names."""
        return (self.root / place[0]).is_file() and self._digest(self.root / place[0]) == place[1]

    def _digest(self, path: Path) -> str:
        """Of the file when it was first read, since the model's sample is from then too."""
        if path not in self._digests:
            self._digests[path] = _stamp(path), file_digest(path)
        return self._digests[path][1]

    def _check_unchanged(self) -> None:
        for path, (stamp, digest) in self._digests.items():
            if path in self.model.known and not (
                path.is_file() and (_stamp(path) == stamp or file_digest(path) == digest)
            ):
                raise InputError(
                    f"{path} has changed or gone since it was read, so nothing was saved. Your edits are kept: "
                    "run the same command again, and save."
                )


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
