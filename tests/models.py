"""Pretrained models that tests download."""

import os

import pytest

from zs3d_jax.io.errors import InputError


def downloaded(fetch):
    """`fetch()`. A failed download skips the test, but fails it in CI, where a skip would pass unnoticed."""
    try:
        return fetch()
    except InputError as error:
        (pytest.fail if os.environ.get("CI", "").lower() in ("true", "1") else pytest.skip)(str(error))
