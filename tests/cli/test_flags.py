import subprocess
import sys

import pytest

from tests.tiny import ROOT, zs3d
from zs3d_jax.cli import demo, main, train
from zs3d_jax.io import flags
from zs3d_jax.io.errors import InputError
from zs3d_jax.runs.settings import training_flags

CLEAN = {"seed": 3, "data": r"C:\my data\#1", "align": False}


@pytest.mark.parametrize(
    "content",
    [
        rb"--seed=3|--data=C:\my data\#1|--noalign".replace(b"|", b"\n"),
        '\ufeff--seed=3\r\n\r\n--data="C:\\my data\\#1"\r\n--align=false\r\n'.encode(),
        "# notes\n  --seed 3  # a comment\n--data='C:\\my data\\#1' \\\n--align = False".encode("utf-16"),
    ],
)
def test_a_flagfile_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    (tmp_path / "a.flags").write_bytes(content)
    assert flags.parse([f"--flagfile={tmp_path / 'a.flags'}"], *training_flags()) == CLEAN


def test_the_command_line_beats_a_flagfile_and_includes_follow_their_file(tmp_path):
    (tmp_path / "a.flags").write_text("--flagfile=b.flags\n--seed=1")
    (tmp_path / "b.flags").write_text("--seed=2\n--k=5")
    assert flags.parse(["--seed=7", "--flagfile", str(tmp_path / "a.flags")], *training_flags()) == {
        "seed": 7,
        "k": 5,
    }
    (tmp_path / "b.flags").write_text("--flagfile=a.flags")
    with pytest.raises(InputError, match="includes itself"):
        flags.parse([f"--flagfile={tmp_path / 'a.flags'}"], *training_flags())


def test_a_required_flag_is_met_by_its_default_but_not_by_an_empty_value():
    assert flags.build(demo.Options, {}, "out").out == "runs/demo"
    for kind, given, name in ((demo.Options, {"out": ""}, "out"), (train.Options, {}, "workdir")):
        with pytest.raises(InputError, match=f"--{name} is missing"):
            flags.build(kind, given, name)


def test_help_lists_each_verbs_flags_without_importing_anything_slow():
    assert all("  --" in zs3d(verb, "--help").out for verb in main.VERBS)
    listed = zs3d("train", "--help").out
    assert all(f"  --{name}" in listed for kind in training_flags() for name in kind.flags())
    script = (
        "import sys; from zs3d_jax.cli import main\n"
        "main.run(['--help'])\n"
        # Each method owns its flags, so the help of `train` imports the methods.
        "for verb in set(main.VERBS) - {'train'}: main.run([verb, '--help'])\n"
        "sys.exit(' '.join({'jax', 'numpy', 'scipy'} & set(sys.modules)) or 0)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True).stderr == b""
