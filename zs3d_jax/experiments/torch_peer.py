"""The benchmark's peer: the same networks as PyTorch users write them (eager, float32, channels first)."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn


def shared_layers(widths: Sequence[int], dimensions: int, slope: float = 0.0) -> nn.Sequential:
    convolution, norm = (nn.Conv1d, nn.BatchNorm1d) if dimensions == 1 else (nn.Conv2d, nn.BatchNorm2d)
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        layers += [convolution(before, after, 1, bias=False), norm(after)]
        layers.append(nn.LeakyReLU(slope) if slope else nn.ReLU())
    return nn.Sequential(*layers)


def edge_features(x: Tensor, space: Tensor, k: int = 20) -> Tensor:
    """(B, C, N) -> (B, 2C, N, K), with neighbours found in `space`."""
    with torch.no_grad():
        squares = (space**2).sum(1, keepdim=True)
        nearest = (2 * space.transpose(1, 2) @ space - squares - squares.transpose(1, 2)).topk(k).indices
    batch, channels, count = x.shape
    rows = x.transpose(1, 2).contiguous()
    flat = nearest + torch.arange(batch, device=x.device).view(-1, 1, 1) * count
    neighbours = rows.view(-1, channels)[flat.view(-1)].view(batch, count, k, channels)
    centres = rows.unsqueeze(2).expand_as(neighbours)
    return torch.cat([centres, neighbours - centres], 3).permute(0, 3, 1, 2).contiguous()


class ShapeClassifier(nn.Module):
    def __init__(self, edge_conv: bool, vectors: np.ndarray) -> None:
        super().__init__()
        self.edge_conv = edge_conv
        if edge_conv:
            self.first, self.second = shared_layers((6, 64, 64, 64), 2), shared_layers((128, 128), 2)
        self.shared = shared_layers((192, 1024) if edge_conv else (3, 64, 64, 64, 128, 1024), 1)
        self.head = nn.Sequential(
            *(nn.Linear(1024, 512, bias=False), nn.BatchNorm1d(512), nn.ReLU(), nn.Dropout(0.3)),
            *(nn.Linear(512, 256, bias=False), nn.BatchNorm1d(256), nn.ReLU(), nn.Dropout(0.3)),
            nn.Linear(256, vectors.shape[1]),
        )
        self.vectors = nn.Buffer(torch.from_numpy(vectors))

    def forward(self, x: Tensor) -> Tensor:
        if self.edge_conv:
            first = self.first(edge_features(x, x)).max(-1).values
            x = torch.cat([first, self.second(edge_features(first, first)).max(-1).values], 1)
        return self.head(self.shared(x).max(-1).values) @ self.vectors.T


class Segmenter(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        blocks = ((18, 64, 64), (128, 64, 64), (128, 64))
        self.blocks = nn.ModuleList(shared_layers(widths, 2, 0.2) for widths in blocks)
        self.pooled = shared_layers((192, 1024), 1, 0.2)
        self.head = nn.Sequential(shared_layers((1216, 512, 256), 1, 0.2), nn.Conv1d(256, classes, 1))

    def forward(self, x: Tensor) -> Tensor:
        outputs, space = [], x[:, :3]
        for block in self.blocks:
            x = space = block(edge_features(x, space)).max(-1).values
            outputs.append(x)
        local = torch.cat(outputs, 1)
        pooled = self.pooled(local).max(-1, keepdim=True).values.expand(-1, -1, local.shape[2])
        return self.head(torch.cat([local, pooled], 1))


def runner(
    network: nn.Module, points: np.ndarray, labels: np.ndarray, train: bool, compiled: bool
) -> Callable[[], object]:
    """A function that takes one Adam step, or one forward pass, and waits for it."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = network.to(device).train(train)
    forward = torch.compile(network) if compiled else network
    optimiser = torch.optim.Adam(network.parameters())
    inputs = torch.from_numpy(points).transpose(1, 2).contiguous().to(device)
    targets = torch.from_numpy(labels).long().to(device)

    def step() -> float:
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(forward(inputs), targets)
        loss.backward()
        optimiser.step()
        return loss.item()

    @torch.inference_mode()
    def infer() -> float:
        return forward(inputs)[0, 0].sum().item()

    return step if train else infer
