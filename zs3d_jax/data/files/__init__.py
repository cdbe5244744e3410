"""Single point and mesh files, in and out."""

from zs3d_jax.data.files.reading import is_cloud_file, read_cloud
from zs3d_jax.data.files.surveys import read_survey
from zs3d_jax.data.files.table import read_table
from zs3d_jax.data.files.writing import check_cloud_output, write_labelled

__all__ = ["check_cloud_output", "is_cloud_file", "read_cloud", "read_survey", "read_table", "write_labelled"]
