"""Runs a grid's cells, each in a run folder of its own, and shares what they have in common."""

import dataclasses
import functools
import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from zs3d_jax.evaluation.protocol import Dataset, task_of
from zs3d_jax.evaluation.settings import EvaluationSettings
from zs3d_jax.experiments.grids import Cell, grid_names, narrowed, read_grid, with_method
from zs3d_jax.experiments.settings import SweepSettings
from zs3d_jax.io.errors import InputError, RunStoppedError
from zs3d_jax.io.flags import preset_path
from zs3d_jax.io.names import suggestion
from zs3d_jax.io.progress import log
from zs3d_jax.io.settings import listed
from zs3d_jax.methods import find_method, is_own
from zs3d_jax.reporting.folders import CELL
from zs3d_jax.runs import training
from zs3d_jax.runs.record import RECORD, Origin, read_record
from zs3d_jax.runs.resuming import check_folder
from zs3d_jax.runs.run import Run, open_run
from zs3d_jax.runs.scoring import open_data, plan_scoring, run_job
from zs3d_jax.runs.settings import RunSettings, parse_training, preset_flags
from zs3d_jax.runtime.devices import split_cpu
from zs3d_jax.runtime.workdir import Workdir
from zs3d_jax.semantics.lexicon import Lexicon
from zs3d_jax.semantics.text_encoder import ENCODERS

STATUSES = {"trained", "finished earlier", "to do"}


class Outcome(NamedTuple):
    folder: str
    status: str  # One of STATUSES, or what went wrong.


class Elsewhere(NamedTuple):
    """Another dataset to score each cell on."""

    split: str
    dataset: Dataset


@dataclasses.dataclass(frozen=True)
class Job:
    cell: Cell
    flags: dict[str, Any]
    run: Run  # As planned with a backbone of its own.

    @property
    def backbone(self) -> str:
        """A key that is equal for cells that would train the same backbone. Different seeds never share one."""
        method, origin = self.run.method, self.run.backbone
        vectors = self.cell.settings.get("vectors", self.run.settings.vectors)
        # A method with no backbone shares all its stages or none.
        whole = [method.values("method"), vectors, self.run.settings.hints, self.run.split]
        own = {"classes": "", "any": "", "words": vectors}.get(method.head, whole)
        # Shipped methods with one kind of head train it alike. A user's may have a loss of its own.
        trained_by = origin.method if is_own(origin.method) and method.head != "any" else ""
        origin = dataclasses.replace(origin, method=trained_by, vectors=[])
        facts = own, method.values("backbone"), origin, self.run.data["test_rooms"]
        return hashlib.sha256(json.dumps(facts, default=vars).encode()).hexdigest()[:16]


def sweep(settings: SweepSettings) -> Iterator[Outcome]:
    """Every input is checked before the first cell trains. A cell that fails does not stop the rest."""
    split_cpu()
    grids, out = listed(settings.grid), Workdir.at(settings.out)
    cells = [cell for grid in grids for cell in read_grid(grid, settings.size, _seeds(settings.seeds))]
    cells = with_method(cells, settings.method) if settings.method else cells
    if settings.validate:
        if settings.unseen_data:
            raise InputError("--validate scores no test data. Remove it, or --unseen_data.")
        cells = [dataclasses.replace(cell, settings=cell.settings | {"validate": True}) for cell in cells]
    cells = narrowed(
        list({cell.folder(settings.max_steps): cell for cell in cells}.values()), listed(settings.where)
    )
    shard, shards = _shard(settings.shard)
    if out.has(RECORD) or (out.path.exists() and not out.path.is_dir()):
        raise InputError(f"{out.path} is a run or a file. Give --out a new folder, or an earlier sweep's.")
    dataset, elsewhere = open_data(settings.data), _elsewhere(settings.unseen_data)
    plan = functools.partial(training.plan, dataset=dataset, build_lexicon=functools.cache(Lexicon.build))
    jobs = []
    for cell in cells:
        workdir = Workdir(out.path / cell.folder(settings.max_steps))
        flags = _flags_of(cell, settings, dataset)
        jobs.append(job := Job(cell, flags, plan(flags, workdir.path)))
        _check_folder(job.run)
        for other in [] if job.run.method.reads_unseen_labels else elsewhere:
            plan_scoring(job.run, other.dataset, _options(job, other))
    backbones = list(dict.fromkeys(job.backbone for job in jobs))
    jobs = [job for job in jobs if backbones.index(job.backbone) % shards == shard]
    if not (settings.dry_run or settings.validate):
        for grid in set(grids) & set(grid_names()):
            out.write(f"{grid}.grid", b"")
    for number, job in enumerate(jobs, 1):
        name = job.run.workdir.path.name
        status = "finished earlier" if job.run.workdir.has(CELL) else "to do"
        try:
            if status == "to do" and not settings.dry_run:
                log.info("Cell %d of %d: %s", number, len(jobs), name)
                training.train(
                    plan(job.flags | {"backbone_from": _lender(job, out)}, job.run.workdir.path), dataset
                )
                about = {"settings": job.cell.settings, "seed": job.cell.seed, "size": job.cell.size}
                job.run.workdir.write_json(
                    CELL, about | {"backbone": job.backbone, "published": job.cell.is_published}
                )
                status = "trained"
            for other in [] if settings.dry_run else elsewhere:
                _score_elsewhere(job, other)
        except Exception as error:
            if isinstance(error, RunStoppedError) and error.exit_status > 128:  # A signal stops the sweep.
                raise
            status = f"failed: {error}"
            log.warning("%s %s", name, status)
        yield Outcome(name, status)


def _flags_of(cell: Cell, settings: SweepSettings, dataset: Dataset) -> dict[str, Any]:
    task = task_of(dataset)
    flags = (
        _own_flags(cell, cell.source)
        if cell.source
        else preset_flags(str(preset_path(cell.preset))) | cell.settings
    )
    if flags.get("task", task) != task:
        raise InputError(
            f"The grid is for {flags['task']}, but {dataset.name} is data for {task}. Check --data."
        )
    if "vectors" in cell.settings:
        flags["vectors"] = _vector_files(flags["vectors"], settings.vectors, may_be_any=bool(cell.source))
    elif settings.vectors:
        flags["vectors"] = settings.vectors
    flags |= {"test_rooms": settings.test_rooms, "data": settings.data, "max_steps": settings.max_steps}
    method = flags.get("method", RunSettings.method)
    own = RunSettings.flags() | find_method(task, method).flags()
    if foreign := [name for name in cell.settings if name not in own]:
        raise InputError(
            f"{cell.source}: {foreign[0]}{suggestion(foreign[0], own)} is no setting of --method={method}. "
            "Give each method's settings a [[cells]] block of their own."
        )
    return {name: value for name, value in flags.items() if name in own} | {"seed": cell.seed}


def _own_flags(cell: Cell, source: Path) -> dict[str, Any]:
    """A user's cell is read as a command line is. Its flagfile may lie beside the grid."""
    beside = source.parent / cell.preset
    arguments = [f"--flagfile={beside if beside.is_file() else cell.preset}"] * bool(cell.preset)
    try:
        return parse_training([*arguments, *(f"--{name}={value}" for name, value in cell.settings.items())])
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _vector_files(wanted: str, given: str, may_be_any: bool) -> str:
    """`word2vec+glove` as the files that --vectors gives for those two. A user's grid may name any source."""
    sources = dict(zip(("word2vec", "glove"), listed(given), strict=False)) | {
        name: name for name in ENCODERS
    }
    names = [wanted] if os.path.isfile(wanted) else re.split("[+,]", wanted)
    if not may_be_any and (missing := [name for name in names if name not in sources]):
        raise InputError(
            f"The grid needs {missing[0]} vectors. Give --vectors=WORD2VEC_FILE,GLOVE_FILE, "
            "or --vectors=word2vec,glove to download them."
        )
    return ",".join(sources.get(name, name) for name in names)


def _check_folder(run: Run) -> None:
    """A cell may have borrowed its backbone, so that alone may differ from the plan."""
    if run.workdir.has(RECORD):
        run = dataclasses.replace(run, backbone=Origin(**read_record(run.workdir)["backbone"]))
    check_folder(run)


def _lender(job: Job, out: Workdir) -> str:
    """Of the finished cells with the job's backbone, the most alike, which has the most stages to lend."""
    if job.run.workdir.has(RECORD) and not read_record(job.run.workdir)["config"]["backbone_from"]:
        return ""
    unread, differences = job.run.method.values("scoring"), {}
    for marker in sorted(out.path.glob(f"*/{CELL}")):
        if (about := Workdir(marker.parent).read_json(CELL))["backbone"] == job.backbone:
            changed = {name for name, _ in about["settings"].items() ^ job.cell.settings.items()}
            differences[str(marker.parent)] = len(changed.difference(unread))
    return min(differences, key=differences.__getitem__, default="")


def _options(job: Job, other: Elsewhere) -> EvaluationSettings:
    return EvaluationSettings(split=other.split, vectors=job.run.settings.vectors)


def _score_elsewhere(job: Job, other: Elsewhere) -> None:
    workdir, file = job.run.workdir, f"results.{re.split(r'[/.]', other.split.removesuffix('.txt'))[-1]}.json"
    if not job.run.method.reads_unseen_labels and not workdir.has(file):
        run = open_run(workdir.path, job.run.settings.method)
        workdir.write_json(file, run_job(run, _options(job, other), other.dataset).score(None).results)


def _elsewhere(spec: str) -> list[Elsewhere]:
    pairs = [entry.partition(":") for entry in listed(spec)]
    if not all(split and path for split, _, path in pairs):
        raise InputError(f"--unseen_data={spec} is unclear. Write split:path, as in mcgill:data/McGill.")
    return [Elsewhere(split, open_data(path)) for split, _, path in pairs]


def _seeds(spec: str) -> list[int]:
    if not listed(spec) or not all(seed.isdecimal() for seed in listed(spec)):
        raise InputError(f"--seeds={spec} is unclear. List whole numbers, as in --seeds=0,1,2.")
    return list(dict.fromkeys(map(int, listed(spec))))


def _shard(spec: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", spec)
    if not match or int(match[1]) >= int(match[2]):
        raise InputError(
            f"--shard={spec} is unclear. Write i/n, counting from 0: 0/2 and 1/2 for two machines."
        )
    return int(match[1]), int(match[2])
