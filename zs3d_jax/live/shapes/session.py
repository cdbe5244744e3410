"""A job of sorting a folder of shapes. A shape that the user has moved is also an example of its class."""

import collections
import functools
import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.api.examples import example_shapes
from zs3d_jax.api.model import Model
from zs3d_jax.api.settings import PredictSettings
from zs3d_jax.api.shapes import Classification, Question, ShapeModel
from zs3d_jax.data.files import read_cloud
from zs3d_jax.features.shape_pictures import PicturedShape
from zs3d_jax.io.cache import file_digest
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key, same_thing
from zs3d_jax.io.progress import log
from zs3d_jax.live import saving
from zs3d_jax.live.format_1 import Choices, OldEdit, Place
from zs3d_jax.live.history import Step
from zs3d_jax.live.journal import Patch, Renaming
from zs3d_jax.live.remembering import RememberingModel
from zs3d_jax.live.requests import Request, class_named, field, item_of, items_of
from zs3d_jax.live.session import Session
from zs3d_jax.live.shapes.files import ShapeFiles
from zs3d_jax.live.shapes.mesh import mesh_view
from zs3d_jax.live.shapes.output import read_output
from zs3d_jax.live.shapes.rows import SOURCE, Row, ShapeRows, answer_of, given, row_of
from zs3d_jax.methods.method import protocol_of
from zs3d_jax.methods.pretrained.shapes import search_scores
from zs3d_jax.reporting import gallery
from zs3d_jax.reporting.escapes import printable
from zs3d_jax.semantics.glossary import read_glossary
from zs3d_jax.semantics.vocabulary import OTHER

MAX_MATCHES = 60  # That a search shows.
Shape = tuple[str, Any, Any]  # Its file, the model's sample of it, and its preview.


class ShapesSession(Session):
    kind = "shapes"
    model: RememberingModel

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
        self.paths, self.read_shapes, self.write_outputs = paths, read_shapes, write_outputs
        self.input = ShapeFiles(source if source.is_dir() else source.parent)
        self.glossary = read_glossary(self.classes)
        self._offered: tuple[str, dict[int, Row]] = "", {}

    @property
    def found(self) -> list[Classification]:
        names, protocol = {name_key(name): name for name in self.names}, protocol_of(self.model.predictor)
        return [answer_of(self.sheet.rows[key], names, protocol) for key in self.keys]

    def identify(self) -> str:
        self.board.step("Reading the shapes")
        self._in_folder = self.input.digests(self.paths)
        return SOURCE

    def describe(self, is_hurried: bool = False) -> Choices:
        self.board.step("Loading the model", "" if self.settings.workdir else "The first use downloads it.")
        model, shown = self.chosen.shapes, example_shapes(self.settings.examples)
        question = self._question(model, self.classes, shown)
        self.board.step("Reading the shapes")
        self.shapes, self._flagged_question = self.read_shapes(model), question
        self.places = [self.input.place(Path(file)) for file, _, _ in self.shapes]
        self.files, samples = [file for file, _ in self.places], [sample for _, sample, _ in self.shapes]
        known = {self.input.root / file: sample for file, sample in zip(self.files, samples, strict=True)}
        self.board.step("Describing the shapes")
        self.model = RememberingModel(
            model.predictor, model.naming, known, samples, model.describe(samples), question.vocabulary.labels
        )
        spelt = {name_key(name): name for name in (*question.labels, OTHER)}
        examples: dict[Place, str] = {
            (str(path.absolute()), self.input.digest(path)): spelt[same_thing(name, spelt) or OTHER]
            for name, paths in shown.items()
            for path in paths
        }
        return Choices([name for name in question.labels if name_key(name) != OTHER], examples)

    def read_choices(self, edits: Sequence[OldEdit]) -> Choices:
        """A file in `examples/` counts as a copy that Save made if the input or the journal has the same shape."""
        names, examples = saving.read_saved_names(self.folder / saving.NAMES), dict[Place, str]()
        places = [*(edit.place for edit in edits if edit.place), *self._in_folder.items()]
        for name, file, copies in saving.read_example_shapes(self.folder / saving.SHAPES):
            names += [name] * (name_key(name) != OTHER)
            digest = file_digest(copies[0])
            if found := [at for at in places if at[1] == digest and Path(at[0]).name == file]:
                examples[found[0]] = name
                self.own.adopt(copies)
        return Choices([], {}).joined(Choices(names, examples))

    def drafts(self, states: Sequence[Choices], now: int, saved: Choices | None) -> list[Patch]:
        """The answers that the user had stay. Another state differs only by its examples and lost names."""
        known, sheet = saved or states[now], ShapeRows(os.path.realpath(self.input.root), {})
        if saved and self.out.exists():
            marked = {at[0]: at[1] for at in states[now].examples if not Path(at[0]).is_absolute()}
            self._check_folder(read := read_output(self.out, saved.all_names, self._in_folder, marked))
            sheet.rows.update(read.rows)
        keys = sheet.keys(self.places)

        def rows_at(state: Choices) -> dict[Place, Row]:
            gone = set(map(name_key, known.all_names)) - set(map(name_key, state.all_names))
            asked = functools.cache(lambda: self._ask(state.all_names, state.examples))
            rows = dict[Place, Row]()
            for item, key in enumerate(keys):
                row = sheet.rows.get(key)
                is_undone = key in known.examples and key not in state.examples
                rows[key] = asked()[item] if not row or is_undone or name_key(row["label"]) in gone else row
            for place in dict.fromkeys(place for one in states for place in one.examples):
                row = rows.get(place, {"label": OTHER, "scores": {}, "match": 0.0})
                if name := state.examples.get(place):
                    row = row | {"is_set": True} if row["label"] == name else given(row, name)
                rows[place] = row
            return rows

        every = list(map(rows_at, states))
        changes = ({at: row for at, row in b.items() if row != a[at]} for a, b in itertools.pairwise(every))
        return list(map(sheet.patch, [every[0], *changes]))

    def sheet_of(self, draft: Patch) -> ShapeRows:
        self.sheet = ShapeRows.of(draft)
        return self.sheet

    def catch_up(self, record: Patch | None) -> None:
        """Shapes and examples that are new join the draft."""
        if record:
            self._check_folder(ShapeRows.of(record))
        self.keys, rows = self.sheet.keys(self.places), self.sheet.rows
        new = {at: given({}, name) for at, name in self.flagged.examples.items() if at not in rows}
        rows.update(new)
        if lacking := [item for item, key in enumerate(self.keys) if key not in rows]:
            answers = self._ask(self.names, self._examples())
            new |= {self.keys[item]: answers[item] for item in lacking}
        if new:
            rows.update(new)
            patches, draft = self.history.patches, self.history.journal.draft
            patches.add(self.sheet.patch(ShapeRows.of(patches[draft]).rows | new), draft)
            self.unsave()

    def corrections(self, record: Patch) -> Patch | None:
        saved = ShapeRows.of(record).inside
        theirs = read_output(self.out, record.facts["names"], self._in_folder, dict(list(saved)))
        keys, rows = dict(zip(self.places, self.keys, strict=True)), theirs.rows
        changed = {
            keys[at]: given(row, row["label"])
            for at, row in rows.items()
            if at in keys and at in saved and row["label"] != saved[at]["label"]
        }
        return self.sheet.patch(changed) if changed else None

    def follow(self, renamings: Sequence[Renaming], names: list[str]) -> Patch:
        rows, changed = self.sheet.rows, dict[Place, Row]()
        if spelt := {name_key(old): new for old, new in filter(all, renamings)}:
            for place, row in rows.items():
                scores = {spelt.get(name_key(name), name): score for name, score in row["scores"].items()}
                changed[place] = row | {
                    "label": spelt.get(name_key(row["label"]), row["label"]),
                    "scores": scores,
                }
            return self.sheet.patch(changed)
        kept, added = set(map(name_key, [*names, OTHER])), {new for _, new in renamings}
        examples = {at: name for at, name in self._examples().items() if name_key(name) in kept}
        for key, answer in zip(self.keys, self._ask(names, examples), strict=True):
            label, is_free = rows[key]["label"], not rows[key].get("is_set")
            # A shape that stays where it is still gets a score for each new name.
            if name_key(label) not in kept or (is_free and answer["label"] in (*added, label)):
                changed[key] = answer
        return self.sheet.patch(changed)

    def step_for(self, request: Request) -> Step:
        kind = request["kind"]
        if kind not in ("label", "unset", "resort"):
            raise InputError(f"{kind!r} is not an edit.")
        items, rows = items_of(request, len(self.keys)), self.sheet.rows
        named = self.files[items[0]] if len(items) == 1 else f"{len(items):,} shapes"
        if kind == "label":
            name = class_named(request, self.names)
            title = f"moving {named} to {name}"
            new = {item: given(rows[self.keys[item]], name) for item in items}
        elif kind == "unset":
            freed = {self.keys[item] for item in items}
            answers = self._ask(
                self.names, {at: name for at, name in self._examples().items() if at not in freed}
            )
            title, new = f"giving {named} back to the model", {item: answers[item] for item in items}
        else:
            version, offered = self._offered
            if version != self.history.journal.version or not offered.keys() >= set(items):
                raise InputError("The offer is out of date. Look at it again.")
            title, new = f"sorting {named} again", {item: offered[item] for item in items}
        return Step(title, self.sheet.patch({self.keys[item]: row for item, row in new.items()}))

    def parts(self, replaced: Patch | None) -> dict[str, Any]:
        answers, rows = self.found, self.sheet.rows
        counts = collections.Counter(answer.label for answer in answers)
        flagged = set(self.flagged.names)
        parts: dict[str, Any] = {
            "classes": [
                one | {"count": counts[one["id"]], "is_new": one["id"] not in flagged}
                for one in self.entries()
            ],
            "answers": [
                gallery.answer_view(vars(answer)) | {"is_set": bool(rows[key].get("is_set"))}
                for answer, key in zip(answers, self.keys, strict=True)
            ],
        }
        if replaced is None:  # The page gets the pictures only once.
            return parts | {"scene": list(map(gallery.card, self.files, (shape[2] for shape in self.shapes)))}
        was = ShapeRows.of(replaced).rows
        moved = {
            item: (printable(was[key]["label"]), printable(rows[key]["label"]))
            for item, key in enumerate(self.keys)
            if key in was and was[key]["label"] != rows[key]["label"]
        }
        moves = [(*pair, count) for pair, count in collections.Counter(moved.values()).most_common()]
        return parts | {"moves": moves, "changed": list(moved)}

    def questions(self) -> Mapping[str, Callable[[Request], Any]]:
        return {"search": self._search, "resort": self._resort, "mesh": self._mesh}

    def write(self) -> Patch:
        self.input.check_unchanged(self.model.known)
        answers = self.model.catalogued(self.found, self.model.folder, self._flagged_question)
        with self.own.replacing(*self.outputs):
            self.write_outputs(self.shapes, answers, self._flagged_question.allow_other)
        saving.write_example_shapes(self.folder / saving.SHAPES, self._paths(self._examples()), self.own)
        rows, here = self.sheet.rows, ShapeRows(os.path.realpath(self.input.root), {})
        elsewhere = {at: rows[at] for at in rows.keys() - self.sheet.inside.keys()}
        return here.patch({at: rows[key] for at, key in zip(self.places, self.keys, strict=True)} | elsewhere)

    def _check_folder(self, saved: ShapeRows) -> None:
        saved.check_folder(self.input.root, self._in_folder, self.out)
        if saved.lost(self._in_folder):
            # Save then keeps a copy of --out, which has the rows of the shapes that are gone.
            self.own.disown(self.out)
            self.unsave()

    def _ask(self, names: Sequence[str], examples: Mapping[Place, str]) -> list[Row]:
        self.use_model_for(names)
        question = self._question(self.model, self.known(names) or None, self._paths(examples))
        return list(map(row_of, self.model.answer(self.model.folder, question, self.settings.joint)))

    def _resort(self, request: Request) -> list[tuple[int, str]]:
        """The shapes that the model would now move, having seen the user's, and where to."""
        answers, rows = self._ask(self.names, self._examples()), self.sheet.rows
        offered = {
            item: answer
            for item, (key, answer) in enumerate(zip(self.keys, answers, strict=True))
            if not rows[key].get("is_set") and answer["label"] != rows[key]["label"]
        }
        self._offered = self.history.journal.version, offered
        return [(item, printable(answer["label"])) for item, answer in offered.items()]

    def _search(self, request: Request) -> dict[str, Any]:
        """The shapes that best fit a `text` or are most like an `item`, with their scores; and whether any fits."""
        if "text" not in request:
            features = self.model.predictor.comparable(self.model.description)[0]
            scores, fits = features @ features[item_of(request, len(features))], True
        elif text := field(request, "text", str).strip():
            # A run without pictures can only say how well the text fits as a class.
            question = self.model.question([text], vectors=self.settings.vectors, allow_other=False)
            scores = np.array([answer.match for answer in self.model.answer(self.model.folder, question)])
            fits = bool(scores.max() > gallery.MIN_MATCH)
            is_pictured = isinstance(self.model.folder[0].sample, PicturedShape)
            scores = search_scores(self.model.folder, text) if is_pictured else scores
        else:
            raise InputError("Type what to find, such as `a sailing ship`.")
        best = np.argsort(-scores, kind="stable")[:MAX_MATCHES]
        return {"items": [(int(item), float(scores[item])) for item in best], "fits": fits}

    def _mesh(self, request: Request) -> Callable[[], dict[str, Any]]:
        file, _, preview = self.shapes[item_of(request, len(self.shapes))]
        return lambda: mesh_view(read_cloud(file), self.settings.up_axis or None, preview)

    def _question(self, model: ShapeModel, names: Any, examples: dict[str, list[Any]]) -> Question:
        flags, up_axis = self.settings, self.settings.up_axis or None
        given = flags.hints, flags.vectors, examples, flags.allow_other, up_axis, flags.units, flags.tags
        return model.question(names, *given, self.glossary)

    def _examples(self) -> dict[Place, str]:
        """By where each is now."""
        now = dict(zip(self.keys, self.places, strict=True))
        spelt = {name_key(name): name for name in (*self.names, OTHER)}
        return {
            now.get(at, at): spelt[key]
            for at, row in self.sheet.rows.items()
            if row.get("is_set") and (key := name_key(row["label"])) in spelt
        }

    def _paths(self, examples: Mapping[Place, str]) -> dict[str, list[Path]]:
        paths: dict[str, list[Path]] = {}
        for place, name in examples.items():
            if self.input.is_intact(place):
                paths.setdefault(name, []).append(self.input.root / place[0])
            else:
                log.warning("The example %s of %r is gone or has changed, so it is left out.", place[0], name)
        return paths
