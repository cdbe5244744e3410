import shlex

from tests.tiny import zs3d
from zs3d_jax.experiments import demo


def test_the_demo_needs_no_folder_and_the_commands_it_suggests_work(tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(demo, "SHAPES_PER_CLASS", 10)
    monkeypatch.setattr(demo, "ROOMS", 4)
    shown = zs3d("demo", vectors=words, max_steps=2)
    assert shown.status == 0 and shown.out.count("(generated data)") == 2
    suggested = [shlex.split(line)[1:] for line in shown.out.splitlines() if line.startswith("  zs3d ")]
    assert [zs3d(*command).status for command in suggested] == [0, 0, 0]
    pages = {page.stem for page in (tmp_path / "runs" / "demo").glob("*.html")}
    assert pages == {"objects", "scenes", "my_objects", "my_scenes", "no_training"}
