"""What the verbs that compute have in common."""

import gc
import json
import sys
from typing import Any

from zs3d_jax.io.settings import setting


def distributed_flag() -> Any:
    return setting("", "Run on several hosts: `auto` (asks the cluster), or HOST:PORT,PROCESSES,INDEX.")


def start_jax(distributed: str = "") -> None:
    """Imports the API, joins the cluster if there is one, and turns on the cache of compiled code."""
    # The import makes many lasting objects, which the garbage collector would otherwise scan again and again.
    is_first = "zs3d_jax.api.functions" not in sys.modules
    gc.disable()
    try:
        import zs3d_jax.api.functions  # noqa: F401
        from zs3d_jax.runtime import startup
    finally:
        if is_first:
            gc.freeze()
        gc.enable()
    if distributed:
        startup.join_cluster(distributed)
    startup.use_compilation_cache()


def print_results(results: dict[str, Any], as_json: bool) -> None:
    from zs3d_jax.reporting.text import results_text
    from zs3d_jax.runtime.devices import is_leader

    if is_leader():
        print(json.dumps(results, indent=1) if as_json else results_text(results))
