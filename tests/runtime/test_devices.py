"""Several devices and several hosts, against one."""

import json
import os
import shutil
import subprocess
import sys
import warnings
from unittest import mock

import jax
import numpy as np
import pytest
from jax._src import clusters, distributed

from tests import tiny
from tests.tiny import finish, refused
from zs3d_jax.runtime import loop, startup

FOUR = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
SHORT = {"max_steps": 3}


@pytest.fixture(scope="module")
def alone(pfnet_run, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("alone") / "run"
    pfnet_run.train(workdir, **SHORT).json()
    return workdir


def assert_agree(first, second):
    """Sums run in another order, and Adam turns a gradient of nearly zero into a full step either way."""
    ours, theirs = tiny.weights(first), tiny.weights(second)
    assert ours.keys() == theirs.keys()
    for stage in (first / "history").glob("*.json"):
        kernels = [
            name
            for name in ours
            if name.startswith(f"['{stage.stem}']") and "kernel" in name and "opt_" not in name
        ]
        assert (
            np.mean(np.concatenate([np.abs(ours[n] - theirs[n]).ravel() for n in kernels]) < 2e-4) > 0.95
        ), stage
    one, other = (json.loads((run / "results.json").read_text()) for run in (first, second))
    counts = [np.array(results["confusion"]["generalized"]) for results in (one, other)]
    assert np.array_equal(*(matrix.sum(1) for matrix in counts))
    assert one["seen"]["top1"] == pytest.approx(other["seen"]["top1"], abs=5)


def test_four_devices_agree_with_one_and_their_checkpoints_restore_on_one(pfnet_run, alone, tmp_path):
    reply = finish(pfnet_run.start(tmp_path / "run", environment=FOUR, **SHORT))
    assert reply.status == 0, reply.err
    assert_agree(alone, tmp_path / "run")
    shutil.rmtree(tmp_path / "run" / "checkpoints" / "gan")
    assert "resumed from step 3" in pfnet_run.train(tmp_path / "run", **SHORT).err
    assert_agree(alone, tmp_path / "run")


def on_two_processes(run, workdir):
    address, given = tiny.free_address(), {"environment": {"JAX_PLATFORMS": "cpu"}, **SHORT}
    processes = [run.start(workdir, distributed=f"{address},2,{index}", **given) for index in range(2)]
    try:
        leader, follower = map(finish, processes)
    finally:
        processes[1].kill()
    assert leader.status == follower.status == 0, leader.err + follower.err
    assert "harmonic mean" in leader.out and "harmonic mean" not in follower.out
    return workdir


def test_two_processes_agree_with_one_on_rooms_and_one_of_them_reports(pfnet_run, alone, tmp_path):
    assert_agree(alone, on_two_processes(pfnet_run, tmp_path / "run"))


def test_two_processes_agree_with_one_on_shapes_and_one_of_them_reports(shape_run, tmp_path):
    shape_run.train(tmp_path / "alone", **SHORT).json()
    assert_agree(tmp_path / "alone", on_two_processes(shape_run, tmp_path / "run"))


def test_the_sharded_step_gathers_nothing():
    script = """
import jax, numpy as np
from zs3d_jax.runtime import devices, loop, supervised
from zs3d_jax.features.room_network import RoomNetwork
from zs3d_jax.features.room_network import RoomSettings

mesh, key = devices.global_mesh(), jax.random.PRNGKey(0)
init = supervised.initialiser(RoomNetwork(RoomSettings(narrow=16, k=4), 3), 9, supervised.optimiser(0.1, 0, 9))
state, batch = jax.eval_shape(init, key), devices.split_rows((np.zeros((4, 64, 9), "f"), np.zeros((4, 64), "i")), mesh)
with jax.set_mesh(mesh):
    step = loop.jit_step(supervised.supervised_step(supervised.cross_entropy()), mesh)
    print(step.lower(state, batch, np.asarray(key), 0).compile().as_text())
"""
    text = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tiny.ROOT, env=os.environ | FOUR, text=True
    )
    assert "all-reduce" in text and "all-gather" not in text


def test_a_cpus_cores_share_any_batch_and_change_no_result():
    script = """
import jax, numpy as np
from zs3d_jax.features.room_network import RoomNetwork, RoomSettings
from zs3d_jax.runtime import devices, loop, supervised

devices.usable_cores = lambda: 4
devices.split_cpu()
devices.check_divisible("batch_size", 7)
assert [devices.global_mesh(size).size for size in (1, 6, 7, 8)] == [1, 3, 1, 4]
assert len(devices.inference_devices()) == 1
init = supervised.initialiser(RoomNetwork(RoomSettings(narrow=16, k=4), 3), 9, supervised.optimiser(0.01, 0, 9))
step, random = supervised.supervised_step(supervised.cross_entropy()), np.random.default_rng(0)
batch = random.random((6, 32, 9), "f"), random.integers(3, size=(6, 32), dtype="i")
shared, alone = (
    loop.Stages().fit("stage", init, step, 1, data)["opt_state"]["0"]["mu"]  # A share of the gradient.
    for data in (loop.Streamed(lambda *_: batch, 6), loop.Resident(lambda: batch))
)
jax.tree.map(lambda *both: np.testing.assert_allclose(*both, atol=2e-5), shared, alone)
"""
    usual = {name: value for name, value in os.environ.items() if name not in (*FOUR, "XLA_FLAGS")}
    subprocess.run(
        [sys.executable, "-c", script], cwd=tiny.ROOT, env=usual | {"JAX_PLATFORMS": "cpu"}, check=True
    )


def test_inference_takes_every_local_device_in_turn():
    script = """
import jax, numpy as np
from zs3d_jax.runtime import devices
from zs3d_jax.runtime.inference import LocalRunner

devices.split_cpu()  # It gives way to the user's count.
runner = LocalRunner(jax.jit(lambda scale, rows: scale * rows), np.float32(2), 3)
np.testing.assert_array_equal(runner(np.arange(20.0)), 2 * np.arange(20))
assert [copy.device for copy in runner.variables.copies.values()] == jax.devices() and jax.device_count() == 4
"""
    subprocess.run([sys.executable, "-c", script], cwd=tiny.ROOT, env=os.environ | FOUR, check=True)


def test_a_batch_that_does_not_divide_is_refused_with_one_that_does(conse_run, monkeypatch, tmp_path):
    monkeypatch.setattr(jax, "device_count", lambda: 3)
    refused(conse_run.train(tmp_path / "run"), "--batch_size=9")


def test_only_the_auto_flag_asks_the_cluster(monkeypatch):
    calls = []
    monkeypatch.setattr(jax.distributed, "initialize", lambda *given, **named: calls.append((given, named)))
    monkeypatch.setattr(os, "environ", {})
    startup.join_cluster("auto")
    startup.join_cluster("127.0.0.1:1,2,1")
    assert (
        calls[0] == ((), {"local_device_ids": None})
        and calls[1][1]["cluster_detection_method"] == "deactivate"
    )


@pytest.mark.parametrize(
    ("address", "bound"),
    [
        ("node-1:99", "[::]:99"),
        ("node-1.example:99", "[::]:99"),
        ("localhost:99", "localhost:99"),
        ("127.0.0.1:99", "127.0.0.1:99"),
        ("[::1]:99", "[::1]:99"),
    ],
)
def test_a_host_named_to_the_others_does_not_listen_on_loopback_alone(address, bound, monkeypatch):
    calls = []
    monkeypatch.setattr(jax.distributed, "initialize", lambda *given, **named: calls.append(named))
    startup.join_cluster(f"{address},2,0")
    assert calls[0]["coordinator_bind_address"] == bound


@pytest.mark.parametrize(
    ("tasks", "place", "variables", "used"),
    [
        (2, 0, {}, "all"),
        (2, 0, {"CUDA_VISIBLE_DEVICES": "0,1,2,3"}, "0,1,2,3"),
        (2, 0, {"JAX_LOCAL_DEVICE_IDS": "2,3"}, "2,3"),
        (8, 3, {"CUDA_VISIBLE_DEVICES": "0,1,2,3"}, "3"),
        (8, 3, {"CUDA_VISIBLE_DEVICES": "3"}, "0"),
        (4, 1, {"CUDA_VISIBLE_DEVICES": "2,3", "SLURM_GPUS_PER_TASK": "2"}, "0,1"),
    ],
)
def test_slurms_tasks_use_every_gpu_of_two_hosts_once(tasks, place, variables, used, monkeypatch):
    """With JAX's own reading of Slurm's variables. It knows no other cluster here, and has no network."""
    slurm = {"JOB_ID": 7, "STEP_NODELIST": "localhost", "STEP_NUM_NODES": 2, "NTASKS": tasks}
    slurm |= {"PROCID": place, "LOCALID": place}
    monkeypatch.setattr(
        os, "environ", {f"SLURM_{name}": str(value) for name, value in slurm.items()} | variables
    )
    monkeypatch.setattr(clusters.ClusterEnv, "_cluster_types", [clusters.SlurmCluster])
    monkeypatch.setattr(distributed, "_jax", mock.Mock())
    monkeypatch.setattr(jax.distributed, "initialize", distributed.State().initialize)
    settings = {"jax_cuda_visible_devices": "all"}
    monkeypatch.setattr(distributed.config, "update", settings.__setitem__)
    startup.join_cluster("auto")
    assert settings["jax_cuda_visible_devices"] == used


def test_only_the_flag_makes_steps_deterministic_and_a_resume_need_not_repeat_it(
    conse_run, tmp_path, monkeypatch
):
    options, jit = [], jax.jit

    def noting(function, **how):
        if "donate_argnums" in how:
            options.append(how["compiler_options"])
        return jit(function, **how)

    monkeypatch.setattr(jax, "jit", noting)
    exact = conse_run.train(
        tmp_path / "run", "--exact_resume", **SHORT
    ).json()  # XLA refuses an unknown option.
    assert options == [loop.DETERMINISTIC]
    shutil.rmtree(tmp_path / "run" / "checkpoints")
    assert conse_run.train(tmp_path / "run", **SHORT).json()["confusion"] == exact["confusion"]
    assert options[1:] == [None]
    with loop.deterministic_steps(True):
        counted = loop.Stages().fit(
            "s", lambda key: {"n": 0}, lambda s, *_: ({"n": s["n"] + 1}, s), 3, loop.Resident(tuple)
        )
    assert counted["n"] == 3 and options[-1] == loop.DETERMINISTIC


def test_the_compiled_code_that_was_used_least_recently_goes(tmp_path, monkeypatch):
    monkeypatch.setenv("ZS3D_CACHE", str(tmp_path))
    monkeypatch.setattr(startup, "MAX_COMPILED_BYTES", 35_000)
    monkeypatch.setattr(jax, "config", mock.Mock(jax_compilation_cache_dir=None))
    (folder := tmp_path / "compiled").mkdir()
    for number in range(5):
        (folder / f"{number}-cache").write_bytes(bytes(10_000))
        os.utime(folder / f"{number}-cache", (number or 9, number))  # The oldest was read last.
    with warnings.catch_warnings():
        startup.use_compilation_cache()
    assert sorted(os.listdir(folder)) == ["0-cache", "3-cache", "4-cache"]


def test_a_damaged_or_unwritable_cache_of_compiled_steps_is_mended_or_done_without_in_silence(tmp_path):
    script = """
import os, pathlib, shutil, jax
from jax.experimental.compilation_cache import compilation_cache
from zs3d_jax.runtime import startup

startup.use_compilation_cache()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
root, double = pathlib.Path(os.environ["ZS3D_CACHE"]), jax.jit(lambda x: 2 * x)

def compile_again():
    jax.clear_caches()
    assert double(2.0) == 4

compile_again()
(entry,) = root.glob("compiled/*lambda*")
for _ in range(2):
    os.truncate(entry, 20)
    compile_again()
    assert entry.stat().st_size > 20
shutil.rmtree(root)
root.write_text("a file in the folder's place")
compile_again()
compilation_cache.reset_cache()
compile_again()
"""
    given = {"ZS3D_CACHE": str(tmp_path / "cache"), "JAX_COMPILATION_CACHE_DIR": "", "JAX_PLATFORMS": "cpu"}
    child = subprocess.run(
        [sys.executable, "-c", script], cwd=tiny.ROOT, env=os.environ | given, capture_output=True, text=True
    )
    assert (child.returncode, child.stderr) == (0, "")
