"""How well `duplicates` finds copies that were made here, of real meshes."""

import tempfile
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from zs3d_jax.api.duplicates import find_duplicates, read_again
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.experiments.development import Development
from zs3d_jax.experiments.scores.tables import Row, Table

FOLDERS = {
    "`library`": [f"library/{name}" for name in ("mechanical", "electronic", "restaurant", "gazebo")],
    "PSB": ["psb"],
}
ENDINGS = ("stl", "obj", "ply", "glb", "off")
STRETCH = 1.02


def turned(mesh: Cloud, random: np.random.Generator) -> Cloud:
    shift = random.normal(size=3) * np.ptp(mesh.xyz, axis=0).max() * 3
    return Cloud(mesh.xyz @ Rotation.random(rng=random).as_matrix() + shift, faces=mesh.faces)


def remeshed(mesh: Cloud, random: np.random.Generator) -> Cloud:
    """Half of the faces are cut in three at a random point, and all are shuffled."""
    assert mesh.faces is not None
    cut, kept = np.array_split(random.permutation(mesh.faces), 2)
    middles = np.einsum("fc,fcd->fd", random.dirichlet(np.ones(3), len(cut)), mesh.xyz[cut])
    thirds = [
        np.column_stack([np.delete(cut, side, 1), len(mesh.xyz) + np.arange(len(cut))]) for side in range(3)
    ]
    return Cloud(np.vstack([mesh.xyz, middles]), faces=random.permutation(np.vstack([kept, *thirds])))


def disguised(mesh: Cloud, random: np.random.Generator) -> Cloud:
    """Remeshed, rescaled, turned and moved, and every other time mirrored."""
    mesh, scales = (
        remeshed(mesh, random),
        10 ** random.uniform(-2, 2) * np.array([random.choice([-1, 1]), 1, 1]),
    )
    return turned(Cloud(mesh.xyz * scales, faces=mesh.faces), random)


def stretched(mesh: Cloud, random: np.random.Generator) -> Cloud:
    """Along one of its file's axes, and then turned."""
    return turned(Cloud(mesh.xyz * random.permutation([STRETCH, 1, 1]), faces=mesh.faces), random)


def write_mesh(path: Path, mesh: Cloud) -> Path:
    import trimesh

    trimesh.Trimesh(mesh.xyz, mesh.faces, process=False).export(path)
    return path


def duplicates(data: Development) -> Table:
    random, table = np.random.default_rng(0), Table()
    for title, folders in FOLDERS.items():
        with tempfile.TemporaryDirectory() as folder:
            files, triples = data.shape_files(*folders)[0], []
            for number, file in enumerate(files):
                mesh, name = read_again(file), f"{number}.{ENDINGS[number % len(ENDINGS)]}"
                made = (
                    write_mesh(Path(folder, one.__name__ + name), one(mesh, random))
                    for one in (disguised, stretched)
                )
                triples.append([str(path) for path in (file, *made)])
            groups = find_duplicates([file for triple in triples for file in triple])
        group_of = {file: number for number, group in enumerate(groups) for file in group.files}
        original, copy, unlike = np.array([[group_of.get(file, np.nan) for file in one] for one in triples]).T
        table[Row(f"{title}, {len(files)} meshes", "development", "none", "none")] = {
            "copies found": 100 * np.mean(original == copy),
            "stretched ones joined ↓": 100 * np.mean(original == unlike),
        }
    return table
