"""Settings for a sweep."""

import dataclasses

from zs3d_jax.experiments.grids import grid_names
from zs3d_jax.io.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class SweepSettings(Settings):
    grid: str = setting("", f"Your own .toml file, or one or more of: {', '.join(grid_names())}.")
    data: str = setting("", "The dataset to train on.")
    out: str = setting("", "A folder, which gets a run folder for each cell. Grids may share one.")
    vectors: str = setting("", "The word2vec file, then the GloVe file; `word2vec,glove` downloads them.")
    unseen_data: str = setting("", "Shapes: more datasets to score each cell on, as split:path,split:path.")
    test_rooms: str = setting("", "Rooms: a file of room names.")
    method: str = setting("", "Your own method, as package.module:Name, to run beside the grid's.")
    validate: bool = setting(False, "Score on held-out seen classes, and on no test item. A seed is a fold.")
    size: str = setting("cpu", "Which presets to use.", choices=("cpu", "paper"))
    seeds: str = setting("0,1,2", "Comma-separated.")
    where: str = setting("", "Only the cells with these settings, as in encoder=pointnet,pooling=max.")
    max_steps: int = setting(0, "Caps the steps of every stage; 0 for no cap.", least=0)
    shard: str = setting(
        "0/1", "i/n: this machine's part, from 0. Cells that share a backbone stay together."
    )
    dry_run: bool = setting(False, "Check the inputs and list the cells, and train nothing.")
