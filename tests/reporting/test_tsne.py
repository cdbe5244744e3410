import numpy as np
import pytest
from scipy.spatial import distance
from sklearn import manifold

from zs3d_jax.reporting.tsne import tsne


def test_neighbours_are_kept_as_well_as_by_scikit_learn():
    random = np.random.default_rng(0)
    groups = np.arange(40) % 5
    vectors = random.normal(size=(5, 30))[groups] + 0.7 * random.normal(size=(40, 30))
    reference = manifold.TSNE(perplexity=8, metric="cosine", method="exact", init="random", random_state=0)
    places = tsne(vectors, 8)
    ours, theirs = (
        manifold.trustworthiness(vectors, drawn, metric="cosine")
        for drawn in (places, reference.fit_transform(vectors))
    )
    assert ours > theirs - 0.01
    nearest = distance.squareform(distance.pdist(places)).argsort(1)[:, 1]
    assert (groups[nearest] == groups).all()


@pytest.mark.parametrize("vectors", [np.eye(2), np.eye(3), np.ones((4, 3))])
def test_few_or_equal_vectors_get_places(vectors):
    places = tsne(vectors, len(vectors) / 3)
    assert places.shape == (len(vectors), 2) and np.isfinite(places).all()
