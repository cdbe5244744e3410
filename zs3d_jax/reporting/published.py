"""Published scores, in percent.

Objects: Cheraghian, Rahman and Petersson, "Zero-shot Learning of 3D Point Cloud Objects" (2019).
Scenes: Liu et al., "Segmenting 3D Hybrid Scenes via Zero-Shot Learning" (2021).
"""

NETWORKS = (("pointnet", "max"), ("pointnet", "netvlad"), ("edgeconv", "max"), ("edgeconv", "netvlad"))

# Table 1. A row for each of NETWORKS: basic, word2vec, GloVe, both.
UNSEEN_TOP1 = {
    "modelnet10": (
        (23.1, 27.0, 14.8, 19.4),
        (9.1, 28.0, 20.9, 20.5),
        (21.2, 24.4, 14.1, 16.9),
        (9.4, 14.6, 12.7, 18.5),
    ),
    "mcgill": (
        (14.1, 9.8, 7.2, 11.6),
        (4.5, 10.7, 10.7, 16.1),
        (12.3, 8.9, 9.8, 8.0),
        (6.5, 9.6, 7.8, 8.1),
    ),
    "shrec2015": (
        (3.1, 4.1, 3.6, 4.2),
        (3.1, 5.2, 4.2, 6.8),
        (3.3, 6.2, 4.7, 5.2),
        (3.0, 5.2, 4.1, 4.1),
    ),
}
# Table 2. A row for each of NETWORKS: basic on 40 classes, basic on 30, word2vec, GloVe.
SEEN_TOP1 = (
    (89.2, 89.5, 87.4, 87.6),
    (87.1, 87.7, 81.2, 81.2),
    (92.2, 92.3, 90.7, 89.5),
    (91.2, 91.4, 86.0, 83.8),
)

# Tables 1 and 3. Unseen names only: mACC, X. All names: HACC, seen mACC, unseen mACC, then those three of X.
# X is mIoU for S3DIS and mVACC for ScanNet.
SCENES: dict[str, dict[str, tuple[float | None, ...]]] = {
    "s3dis_10_2": {
        "supervised": (None, None, 64.7, 58.1, 72.9, 58.8, 52.4, 67.0),
        "baseline": (92.1, 86.1, 0.0, 52.2, 0.0, 0.0, 39.1, 0.0),
        "pfnet": (94.7, 90.8, 53.9, 46.5, 64.1, 31.0, 48.3, 22.8),
    },
    "s3dis_8_4": {
        "supervised": (None, None, 58.0, 64.5, 52.7, 52.7, 58.2, 48.2),
        "baseline": (48.5, 19.4, 0.0, 67.8, 0.0, 0.0, 52.1, 0.0),
        "pfnet": (52.4, 33.3, 41.1, 57.0, 32.1, 14.1, 47.7, 8.0),
    },
    "s3dis_6_6": {
        "supervised": (None, None, 56.2, 76.8, 44.3, 51.1, 69.2, 40.5),
        "baseline": (30.3, 11.3, 0.0, 76.6, 0.0, 0.0, 60.0, 0.0),
        "pfnet": (33.7, 15.4, 33.4, 45.5, 26.4, 10.2, 62.3, 5.6),
    },
    "scannet_16_3": {
        "supervised": (None, None, 39.2, 42.3, 36.5, 43.2, 41.5, 45.0),
        "baseline": (57.7, 58.7, 0.0, 36.9, 0.0, 0.0, 40.1, 0.0),
        "pfnet": (66.1, 70.4, 33.1, 35.7, 30.8, 35.2, 37.9, 32.9),
    },
    "scannet_13_6": {
        "supervised": (None, None, 40.4, 42.7, 38.4, 43.8, 45.5, 42.2),
        "baseline": (21.9, 23.7, 0.0, 47.2, 0.0, 0.0, 51.0, 0.0),
        "pfnet": (44.0, 44.9, 26.2, 29.2, 23.7, 26.4, 31.1, 22.9),
    },
    "scannet_10_9": {
        "supervised": (None, None, 41.4, 40.4, 42.4, 44.5, 42.3, 46.9),
        "baseline": (20.8, 21.8, 0.0, 49.4, 0.0, 0.0, 49.4, 0.0),
        "pfnet": (30.0, 31.1, 23.0, 31.4, 17.8, 23.0, 32.3, 17.8),
    },
}
# Tables 2 and 4. Unseen mACC and HACC on S3DIS 10/2, then 8/4, then 6/6.
REGULARIZER = {
    "without": (93.9, 51.2, 51.4, 37.4, 30.9, 30.9),
    "with": (94.7, 53.9, 52.4, 41.1, 33.7, 33.4),
}
VECTORS = {
    ("baseline", "word2vec"): (92.1, 0.0, 48.5, 0.0, 30.3, 0.0),
    ("baseline", "glove"): (91.0, 0.0, 50.7, 0.0, 26.7, 0.0),
    ("pfnet", "word2vec"): (94.7, 53.9, 52.4, 41.1, 33.7, 33.4),
    ("pfnet", "glove"): (94.4, 52.5, 58.9, 41.2, 36.2, 30.8),
}

# With class names only, on ModelNet 30 to 10: unseen top-1, and the harmonic mean with all names.
OBJECT_REFERENCES: dict[str, tuple[float, float | None]] = {
    "ConSE (Cheraghian et al.)": (28.0, None),
    "hubness loss (Cheraghian et al.)": (33.9, 35.2),
    "3DGenZ (Michele et al.)": (36.8, 41.3),
}
# With class names only: HIoU.
SCENE_REFERENCES = {
    "s3dis_3dgenz": {"3DGenZ (Michele et al.)": 12.9, "3DPC-GZSL (Yang et al.)": 16.7, "E3DPC-GZSL": 20.4},
    "scannet_3dgenz": {"3DGenZ (Michele et al.)": 12.5, "3DPC-GZSL (Yang et al.)": 20.2, "E3DPC-GZSL": 21.6},
}
