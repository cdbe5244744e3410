"""Runs a grid's cells, each in a run folder of its own, and shares what they have in common."""

import dataclasses
import functools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from zs3d_jax import runs, tasks
from zs3d_jax.config import EvaluationConfig, listed
from zs3d_jax.experiments.config import SweepConfig
from zs3d_jax.experiments.grids import Cell, narrowed, read_grid
from zs3d_jax.io.errors import InputError, RunStoppedError
from zs3d_jax.io.progress import log
from zs3d_jax.reporting.folders import CELL
from zs3d_jax.runs import Run
from zs3d_jax.runtime.workdir import Workdir
from zs3d_jax.semantics.lexicon import Lexicon
from zs3d_jax.semantics.text_encoder import ENCODERS
from zs3d_jax.trials import plan_trial

Presets = Callable[[str], dict[str, Any]]  # A preset's flags, by its name.
STATUSES = {"trained", "finished earlier", "to do"}


class Outcome(NamedTuple):
    folder: str
    status: str  # One of STATUSES, or what went wrong.


class Elsewhere(NamedTuple):
    """Another dataset to score each cell on."""

    split: str
    dataset: tasks.Dataset


@dataclasses.dataclass(frozen=True)
class Job:
    cell: Cell
    run: Run[Any]  # As planned with a backbone of its own.

    @property
    def backbone(self) -> str:
        """Equal for cells that can share one. It serves all seeds, unless it is the whole model."""
        config, backbone = self.run.config, self.run.backbone
        seed = config.seed if config.task == "objects" and config.method != "calibrated" else None
        facts = (
            config.with_role("backbone"),
            backbone.labels,
            self.cell.settings["vectors"] if config.has_word_head else "",
            backbone.data,
            config.max_steps,
        )
        return runs.text_digest(json.dumps([config.method, seed, *facts, self.run.data["test_rooms"]]))


def sweep(config: SweepConfig, presets: Presets) -> Iterator[Outcome]:
    """Every input is checked before the first cell trains. A cell that fails does not stop the rest."""
    grids, out = listed(config.grid), Workdir.at(config.out)
    cells = [cell for grid in grids for cell in read_grid(grid, config.size, _seeds(config.seeds))]
    cells = narrowed(
        list({cell.folder(config.max_steps): cell for cell in cells}.values()), listed(config.where)
    )
    shard, shards = _shard(config.shard)
    if out.has(runs.RECORD) or (out.path.exists() and not out.path.is_dir()):
        raise InputError(f"{out.path} is a run or a file. Give --out a new folder, or an earlier sweep's.")
    dataset, elsewhere = tasks.open_data(config.data), _elsewhere(config.unseen_data)
    plan = functools.partial(tasks.plan, dataset=dataset, build_lexicon=functools.cache(Lexicon.build))
    jobs = []
    for cell in cells:
        workdir = Workdir(out.path / cell.folder(config.max_steps))
        settings = _config_of(cell, config, presets, dataset)
        jobs.append(Job(cell, plan(settings, workdir.path)))
        _check_folder(jobs[-1].run)
        for other in elsewhere if settings.method != "supervised" else []:
            plan_trial(jobs[-1].run, other.dataset, _options(jobs[-1], other))
    backbones = list(dict.fromkeys(job.backbone for job in jobs))
    jobs = [job for job in jobs if backbones.index(job.backbone) % shards == shard]
    if not config.dry_run:
        for grid in grids:
            out.write(f"{grid}.grid", b"")
    for number, job in enumerate(jobs, 1):
        name = job.run.workdir.path.name
        status = "finished earlier" if job.run.workdir.has(CELL) else "to do"
        try:
            if status == "to do" and not config.dry_run:
                log.info("Cell %d of %d: %s", number, len(jobs), name)
                own = dataclasses.replace(job.run.config, backbone_from=_lender(job, out))
                tasks.train(plan(own, job.run.workdir.path), dataset)
                about = {"settings": job.cell.settings, "seed": job.cell.seed, "size": job.cell.size}
                job.run.workdir.write_json(CELL, about | {"backbone": job.backbone})
                status = "trained"
            for other in [] if config.dry_run else elsewhere:
                _score_elsewhere(job, other)
        except Exception as error:
            if isinstance(error, RunStoppedError) and error.exit_status > 128:  # A signal stops the sweep.
                raise
            status = f"failed: {error}"
            log.warning("%s %s", name, status)
        yield Outcome(name, status)


def _config_of(cell: Cell, config: SweepConfig, presets: Presets, dataset: tasks.Dataset) -> Any:
    kind, flags = tasks.task_of(dataset).config, presets(cell.preset)
    if (task := flags.pop("task")) != kind.task:
        raise InputError(f"The grid is for {task}, but {dataset.name} is data for {kind.task}. Check --data.")
    sources = dict(zip(("word2vec", "glove"), listed(config.vectors), strict=False))
    sources |= {name: name for name in ENCODERS}
    wanted = cell.settings["vectors"].split("+")
    if missing := [name for name in wanted if name not in sources]:
        raise InputError(
            f"The grid needs {missing[0]} vectors. Give --vectors=WORD2VEC_FILE,GLOVE_FILE, "
            "or --vectors=word2vec,glove to download them."
        )
    flags |= cell.settings | {"vectors": ",".join(sources[name] for name in wanted), "seed": cell.seed}
    flags |= {"test_rooms": config.test_rooms} if kind.task == "scenes" else {}
    return kind(**flags, data=config.data, max_steps=config.max_steps)


def _check_folder(run: Run[Any]) -> None:
    """A cell may have borrowed its backbone, so that alone may differ from the plan."""
    if run.workdir.has(runs.RECORD):
        run = dataclasses.replace(run, backbone=tasks.open_run(run.workdir.path).backbone)
    run.check_folder()


def _lender(job: Job, out: Workdir) -> str:
    if job.run.workdir.has(runs.RECORD) and not tasks.open_run(job.run.workdir.path).config.backbone_from:
        return ""
    finished = (Workdir(marker.parent) for marker in sorted(out.path.glob(f"*/{CELL}")))
    return next((str(cell.path) for cell in finished if cell.read_json(CELL)["backbone"] == job.backbone), "")


def _options(job: Job, other: Elsewhere) -> EvaluationConfig:
    return EvaluationConfig(split=other.split, vectors=job.run.config.vectors)


def _score_elsewhere(job: Job, other: Elsewhere) -> None:
    workdir, file = job.run.workdir, f"results.{re.split(r'[/.]', other.split.removesuffix('.txt'))[-1]}.json"
    if job.run.config.method != "supervised" and not workdir.has(file):
        workdir.write_json(file, tasks.evaluate(workdir.path, _options(job, other), other.dataset))


def _elsewhere(spec: str) -> list[Elsewhere]:
    pairs = [entry.partition(":") for entry in listed(spec)]
    if not all(split and path for split, _, path in pairs):
        raise InputError(f"--unseen_data={spec} is unclear. Write split:path, as in mcgill:data/McGill.")
    return [Elsewhere(split, tasks.open_data(path)) for split, _, path in pairs]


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
