"""`predict` on two real processes, against one. A single pair runs all the commands, since starting is slow."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from threadpoolctl import threadpool_limits

from tests import buildings, tiny

# The first command joins the cluster. `described` counts the shapes and rooms that this process worked on.
SCRIPT = """
import json, sys
from tests.tiny import zs3d
from zs3d_jax.features import shape_pictures
from zs3d_jax.methods.room_methods import NetworkRoomPredictor

described, look, describe = [], shape_pictures._cached, NetworkRoomPredictor.describe
shape_pictures._cached = lambda *given: described.append(1) or look(*given)
NetworkRoomPredictor.describe = lambda *given: described.append(1) or describe(*given)
replies, joining = {}, [sys.argv[1]]
for name, command in json.loads(sys.argv[2]).items():
    replies[name] = [*zs3d(*command, *joining), len(described)]
    joining, described[:] = [], []
print(json.dumps(replies))
"""


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for name in ("shapes", "scans", "fewer"):
        (folder / name).mkdir()
    for number in range(4):
        trimesh.creation.box((1, 2 + number, 0.5)).export(folder / "shapes" / f"{number}.ply")
    trimesh.creation.box().export(folder / "fewer" / "0.ply")
    (folder / "shapes" / "broken.ply").write_text("ply\n")
    rooms = [buildings.furnished(seed, 0.12) for seed in range(2)]
    for number, room in enumerate(rooms):
        np.save(folder / "scans" / f"{number}.npy", np.hstack([room.xyz, room.rgb]))
    both = buildings.joined(rooms[0], buildings.moved(rooms[1], rooms[1].xyz + np.array([8, 0, 0])))
    np.save(folder / "building.npy", np.hstack([both.xyz, both.rgb]))
    return folder


def commands(inputs, shape_run, room_run, out):
    shapes = {"input": inputs / "shapes", "classes": "cup,sofa", "use_pictures": "false"}
    flags = {
        "pretrained": shapes | {"task": "objects", "html": out / "pretrained.html"},
        "shapes": shapes | {"workdir": shape_run.path, "html": out / "shapes.html"},
        "scans": {"workdir": room_run.path, "input": inputs / "scans", "out": out / "scans"},
        "building": {"workdir": room_run.path, "input": inputs / "building.npy", "out": out / "building.ply"},
    }
    return {name: tiny.arguments("predict", "--json", **own) for name, own in flags.items()}


@pytest.fixture(scope="module")
def hosts(inputs, shape_run, room_run, tmp_path_factory):
    out, address, processes = tmp_path_factory.mktemp("out"), tiny.free_address(), []
    for index, own in enumerate(("shapes", "fewer")):
        given = commands(inputs, shape_run, room_run, out)
        given["unlike"] = tiny.arguments("predict", task="objects", input=inputs / own)
        cache = {"ZS3D_CACHE": str(tmp_path_factory.mktemp("cache")), "JAX_PLATFORMS": "cpu"}
        command = [sys.executable, "-c", SCRIPT, f"--distributed={address},2,{index}", json.dumps(given)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen(command, cwd=tiny.ROOT, env=os.environ | cache, **pipes))
    try:
        replies = [tiny.finish(process) for process in processes]
    finally:
        processes[1].kill()
    assert not any(reply.status for reply in replies), replies
    return out, *(json.loads(reply.out.splitlines()[-1]) for reply in replies)


@pytest.mark.parametrize(
    ("name", "status", "shares"),
    [("pretrained", 2, [2, 2]), ("shapes", 2, [0, 0]), ("scans", 0, [1, 1]), ("building", 0, [1, 1])],
)
def test_two_hosts_share_the_work_and_give_the_answers_of_one(
    name, status, shares, hosts, inputs, shape_run, room_run, tmp_path
):
    out, leader, follower = hosts
    with threadpool_limits(1, "blas"):  # The hosts start with a thread a core, and no answer may follow that.
        alone = tiny.zs3d(*commands(inputs, shape_run, room_run, tmp_path)[name])
    assert alone.status == leader[name][0] == follower[name][0] == status
    assert leader[name][1].replace(str(out), str(tmp_path)) == alone.out and not follower[name][1]
    assert [leader[name][3], follower[name][3]] == shares
    assert ("broken.ply" in leader[name][2]) == bool(status)
    written = tiny.snapshot(tmp_path)
    assert written and all(
        (out / path.relative_to(tmp_path)).read_bytes() == written[path] for path in written
    )


def test_hosts_with_different_files_are_refused(hosts):
    for host in hosts[1:]:
        tiny.refused(tiny.Reply(*host["unlike"][:3]), "different files")
