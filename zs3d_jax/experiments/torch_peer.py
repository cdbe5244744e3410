"""The benchmark's peers: the same networks as PyTorch users write them (float32, channels first)."""

import io
import warnings
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zs3d_jax.runtime.threads import ahead, usable_cores

Call = Callable[[], object]

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
PRECISIONS = {
    "transformers": torch.float32,
    "bfloat16": torch.bfloat16,
}  # Which is faster depends on the device.
VIEWS = 3  # Of every shape: the most that the pretrained model draws, except of a technical part.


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


def network_of(name: str, vectors: np.ndarray, classes: int) -> nn.Module:
    return Segmenter(classes) if name.startswith("dgcnn") else ShapeClassifier("edgeconv" in name, vectors)


def runner(peer: str, name: str, batch: tuple[np.ndarray, np.ndarray], vectors: np.ndarray) -> Call:
    """A function that takes one Adam step, or one forward pass, and waits for it."""
    if name.startswith("encoder"):
        return _encoder(batch[0], PRECISIONS[peer])
    train = not name.endswith("inference")
    network = network_of(name, vectors, int(batch[1].max()) + 1).to(DEVICE).train(train)
    inputs = torch.from_numpy(batch[0]).transpose(1, 2).contiguous().to(DEVICE)
    if peer == "onnx":
        return onnx_runner(network, inputs)
    forward = torch.compile(network) if peer == "compiled" else network
    optimiser, targets = torch.optim.Adam(network.parameters()), torch.from_numpy(batch[1]).long().to(DEVICE)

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


def onnx_runner(network: nn.Module, inputs: Tensor) -> Callable[[], np.ndarray]:
    import onnxruntime

    exported: Any = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(network, (inputs,), exported, input_names=["points"], dynamo=False)
    options, provider = onnxruntime.SessionOptions(), f"{DEVICE.upper()}ExecutionProvider"
    options.intra_op_num_threads = usable_cores()
    if provider not in onnxruntime.get_available_providers():
        raise RuntimeError(f"This onnxruntime has no {provider}.")
    session = onnxruntime.InferenceSession(exported.getvalue(), options, [provider])
    points = inputs.cpu().numpy()
    return lambda: session.run(None, {"points": points})[0]


def _pixels(pictures: np.ndarray, dtype: torch.dtype) -> Tensor:
    return (torch.from_numpy(pictures).to(DEVICE).permute(0, 3, 1, 2) / 127.5 - 1).to(dtype)


def _encoder(pictures: np.ndarray, dtype: torch.dtype) -> Call:
    """The published image tower's layers, with random weights."""
    import transformers

    model = transformers.SiglipVisionModel(transformers.SiglipVisionConfig()).eval()
    nn.Module.to(model, DEVICE, dtype)
    return torch.inference_mode()(lambda: model(_pixels(pictures, dtype)).pooler_output.cpu())


@torch.inference_mode()
def name_shapes(peer: str, folder: str, files: list[str], prompts: dict[str, str]) -> dict[str, str]:
    """Each file's name, from the mean of a fixed number of views. It reads and draws as we do, and in threads."""
    import transformers

    from zs3d_jax.data.figures import figure_of
    from zs3d_jax.data.files import read_cloud
    from zs3d_jax.features.drawing.views import PosedShape

    def draw(file: str) -> np.ndarray:
        shape = PosedShape(figure_of(read_cloud(file), None))
        return np.stack([shape.picture(view) for view in shape.views[:VIEWS]])

    model: Any = transformers.SiglipModel.from_pretrained(folder)
    model.eval().to(DEVICE, PRECISIONS[peer])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=f"{folder}/tokenizer.json", pad_token="</s>"
    )
    length = model.config.text_config.max_position_embeddings
    ids = tokenizer(list(prompts.values()), padding="max_length", max_length=length, return_tensors="pt")
    texts, labels = nn.functional.normalize(model.text_model(ids.input_ids.to(DEVICE)).pooler_output), {}
    for file, pictures in zip(files, ahead(draw, files), strict=True):
        views = nn.functional.normalize(model.vision_model(_pixels(pictures, PRECISIONS[peer])).pooler_output)
        labels[file] = list(prompts)[int((texts @ views.mean(0)).argmax())]
    return labels
