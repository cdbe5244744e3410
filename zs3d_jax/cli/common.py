"""What the verbs that compute have in common."""

import gc
import json
import sys
from typing import Any

from zs3d_jax.io.settings import setting


def distributed_flag() -> Any:
    return setting("", "Run on several hosts: `auto` (asks the cluster), or HOST:PORT,PROCESSES,INDEX.")


def method_flag() -> Any:
    return setting("", "For a run of your own method: its package.module:Name again.")


def start_jax(distributed: str = "") -> None:
    """Also imports the API. That makes many lasting objects, which the collector would search again and again."""
    is_first = "zs3d_jax.api.functions" not in sys.modules
    gc.disable()
    try:
        import zs3d_jax.api.functions  # noqa: F401
        from zs3d_jax.runtime import startup
    finally:
        if is_first:
            gc.freeze()
        gc.enable()
    startup.start_jax(distributed)


def print_results(results: dict[str, Any], as_json: bool) -> None:
    from zs3d_jax.reporting.text import results_text
    from zs3d_jax.runtime.devices import is_leader

    if is_leader():
        print(json.dumps(results, indent=1) if as_json else results_text(results))
