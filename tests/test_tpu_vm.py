"""The launcher against a stand-in gcloud, whose one worker is a local folder."""

import contextlib
import os
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="a worker has Linux's flock and setsid")

SCRIPT = Path(__file__).parents[1] / "launch" / "tpu_vm.sh"
TARGET = ["--tpu=pod", "--zone", "us-central2-b"]
AWKWARD = ["--classes=night stand,it's", '--workdir=gs://b/$HOME `id` "x" \\ & ;*', "--note=a\nb", ""]
FAKES = {
    "gcloud": """cd "$WORKER"
case "$*" in
  *--worker=0*) mkdir "$HOME/.ssh"; touch "$HOME/.ssh/google_compute_engine"; exit ;;
  *) [ -s "$SSH_AUTH_SOCK" ] || { echo "SSH Key is not present in the SSH agent." >&2; exit 1; } ;;
esac
case $4 in
  scp) cp "$5" "${6#pod:}" ;;
  ssh) # Like gcloud, it repeats a command whose connection dropped, here while it ran and after it ended.
    if [ "$DROPS" ]; then timeout 0.5 sh -c "${6#--command=}"; touch release; sh -c "${6#--command=}"; fi
    sh -c "${6#--command=}" ;;
esac""",
    # An agent is a process, and a file that lists its keys.
    "ssh-agent": """sleep 60 >/dev/null 2>&1 & echo $! >"$HOME/agent.pid"
echo "export SSH_AUTH_SOCK='$HOME/agent.$!' SSH_AGENT_PID=$!" """,
    "ssh-add": 'if [ "$1" = -l ]; then cat "$SSH_AUTH_SOCK"; else ssh-keygen >>"$SSH_AUTH_SOCK"; fi',
    "ssh-keygen": "echo 3072 SHA256:gcloud me",
    "python3": 'mkdir -p uv/bin && cp "$FAKES/uv" uv/bin/',
    "uv": 'echo "$*" >> "$WORKER/uv.log"; mkdir -p venv/bin; cp "$FAKES/zs3d" venv/bin/',
    "zs3d": """printf '%s\\0' "$@" > arguments; echo started >> starts
trap 'echo saved > saved; exit 143' TERM
for _ in $(seq 600); do [ "$WAITS" ] && [ ! -e release ] && sleep 0.05; done
echo "the results"; exit "${STATUS:-0}" """,
}


@pytest.fixture
def launch(tmp_path):
    (tmp_path / "worker").mkdir()
    (tmp_path / "bin").mkdir()
    for name, body in FAKES.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    (tmp_path / "my: run.flags").write_text("--seed=3\n")
    env = {"PATH": f"{tmp_path}/bin:{os.defpath}", "FAKES": tmp_path / "bin", "WORKER": tmp_path / "worker"}
    env["HOME"] = tmp_path

    def run(*flags, **more):
        command = [SCRIPT, "--flagfile=my: run.flags", *flags]
        return subprocess.run(command, cwd=tmp_path, env=env | more, capture_output=True, text=True)

    return run


def test_the_worker_gets_the_project_the_flagfile_and_the_user_s_exact_words(launch, tmp_path):
    result = launch(*TARGET, *AWKWARD)
    assert result.returncode == 0, result.stderr
    worker = tmp_path / "worker"
    arguments = (worker / "arguments").read_text().split("\0")[:-1]
    assert arguments == ["train", "--flagfile=.zs3d_jax/run.flags", "--distributed=auto", *AWKWARD]
    assert (worker / ".zs3d_jax/run.flags").read_text() == "--seed=3\n"
    assert (worker / ".zs3d_jax/source/zs3d_jax/__init__.py").is_file()
    assert "-r source/requirements.txt ./source[gcs] jax[tpu]" in (worker / "uv.log").read_text()
    assert "\njax==" in (worker / ".zs3d_jax/source/requirements.txt").read_text()


def test_gcloud_s_retries_follow_the_one_run_and_give_its_status(launch, tmp_path):
    launch(*TARGET)
    (tmp_path / "worker/starts").unlink()
    result = launch(*TARGET, "--skip_install", DROPS="1", WAITS="1", STATUS="7")
    assert result.returncode == 7 and "the results" in result.stdout
    assert (tmp_path / "worker/starts").read_text() == "started\n"


def test_a_live_run_is_not_replaced_and_can_be_stopped(launch, tmp_path):
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(launch, *TARGET, WAITS="1")
        while not (tmp_path / "worker/starts").exists() and not first.done():
            time.sleep(0.02)
        for result in (launch(*TARGET), launch(*TARGET, "--skip_install", "--seed=4")):
            assert result.returncode == 2 and "--stop" in result.stderr
        assert launch(*TARGET, "--stop").returncode == 0 and (tmp_path / "worker/saved").exists()
        assert first.result().returncode == 143


def test_a_resume_skips_the_install_and_passes_on_a_failure(launch, tmp_path):
    launch(*TARGET)
    (tmp_path / "worker/uv.log").unlink()
    assert launch(*TARGET, "--skip_install", STATUS="7").returncode == 7
    assert not (tmp_path / "worker/uv.log").exists()


def test_a_dry_run_prints_commands_for_every_worker_and_runs_none(launch, tmp_path):
    words = shlex.split(launch(*TARGET, "--project=p", "--dry_run", "--", *AWKWARD).stdout)
    assert [words[i + 4] for i, word in enumerate(words) if word == "gcloud"] == ["scp", "ssh"] * 2
    assert [words.count(flag) for flag in ("--worker=all", "--zone=us-central2-b", "--project=p")] == [4] * 3
    assert shlex.split(words[-4].removeprefix("--command="))[6:] == AWKWARD
    assert list((tmp_path / "worker").iterdir()) == []


@pytest.mark.parametrize(("flag", "track"), [("--internal-ip", "compute"), ("--tunnel-through-iap", "alpha")])
def test_the_route_to_private_workers_goes_to_every_gcloud_command_and_not_to_training(launch, flag, track):
    for more, count in ([], 4), (["--stop"], 1):
        words = shlex.split(launch(*TARGET, flag, "--dry_run", *more).stdout)
        assert [words[i + 1] for i, word in enumerate(words) if word == "gcloud"] == [track] * count
        assert words.count(flag) == " ".join(words).count(flag) == count


@pytest.mark.parametrize("keys", ["", "256 SHA256:other me\n", "3072 SHA256:gcloud me\n"])
def test_gclouds_key_is_in_an_agent_for_as_long_as_the_script_runs(launch, tmp_path, keys):
    (own := tmp_path / "own agent").write_text(keys)
    assert launch(*TARGET, SSH_AUTH_SOCK=own).returncode == 0 and own.read_text() == keys
    assert (tmp_path / "agent.pid").exists() == ("gcloud" not in keys)
    for file in tmp_path.glob("agent.pid"):
        with contextlib.suppress(OSError):  # An ended process has no command line, or no folder.
            line = Path(f"/proc/{int(file.read_text())}/cmdline")
            assert any(not line.read_bytes() or time.sleep(0.05) for _ in range(100))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--tpu=pod"], "--zone"),
        ([*TARGET, "--flagfile=absent"], "neither a file nor a preset"),
        ([*TARGET, "--tpu=a b"], "not a TPU's name"),
        ([*TARGET, "--project"], "needs a value"),
        ([*TARGET, "--dry_run=true"], "takes no value"),
        ([*TARGET, "--internal-ip", "--tunnel-through-iap"], "only one of"),
    ],
)
def test_bad_flags_stop_it_before_gcloud(launch, tmp_path, flags, cause):
    result = launch(*flags)
    assert (result.returncode, list((tmp_path / "worker").iterdir())) == (2, [])
    assert cause in result.stderr
