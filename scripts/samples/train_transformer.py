"""Trains a small transformer to sort eight digits, and writes transformer.onnx and digits.npy.

It needs PyTorch, which onetui does not, so run it in an environment of its own:

pip install torch==2.13.0 onnx onnxscript
python scripts/samples/train_transformer.py
"""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

LENGTH, DIGITS, WIDTH, HEADS, LAYERS = 8, 10, 16, 2, 3
BATCH, STEPS = 64, 3000
ROOT = Path(__file__).resolve().parents[2]
SCOPES, STACK_TRACE = "pkg.torch.onnx.name_scopes", "pkg.torch.onnx.stack_trace"


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))

    def forward(self, x: Tensor) -> Tensor:
        by_head = (-1, LENGTH, HEADS, WIDTH // HEADS)
        query = self.query(x).view(by_head).transpose(1, 2)
        key = self.key(x).view(by_head).transpose(1, 2)
        value = self.value(x).view(by_head).transpose(1, 2)
        scores = query @ key.transpose(2, 3) / (WIDTH // HEADS) ** 0.5
        mixed = scores.softmax(-1) @ value
        return self.out(mixed.transpose(1, 2).reshape(x.shape))


class Mlp(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.up, self.down = nn.Linear(WIDTH, 2 * WIDTH), nn.Linear(2 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(nn.functional.gelu(self.up(x)))


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.attention = nn.LayerNorm(WIDTH), Attention()
        self.mlp_norm, self.mlp = nn.LayerNorm(WIDTH), Mlp()

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.attention_norm(x))
        return x + self.mlp(self.mlp_norm(x))


class Sorter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(DIGITS, WIDTH)
        self.positions = nn.Parameter(torch.randn(LENGTH, WIDTH))
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))
        self.norm, self.head = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, DIGITS)

    def forward(self, digits: Tensor) -> tuple[Tensor, Tensor]:
        x = self.embedding(digits) + self.positions
        for layer in self.layers:
            x = layer(x)
        logits = self.head(self.norm(x))
        return logits, logits.argmax(-1).int()


def examples(count: int) -> tuple[Tensor, Tensor]:
    digits = torch.randint(DIGITS, (count, LENGTH))
    return digits, digits.sort().values


def train() -> Sorter:
    model = Sorter()
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=STEPS)
    for _ in range(STEPS):
        digits, answers = examples(BATCH)
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(digits)[0].flatten(0, 1), answers.flatten()).backward()
        optimizer.step()
        schedule.step()
    model.eval()
    return model


def trim_metadata(model: onnx.ModelProto) -> None:
    """Keeps each node's scope and its innermost line of this file. The rest triples the size."""
    graph = model.graph
    for part in (graph, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
    del graph.value_info[:]
    for node in graph.node:
        notes = {note.key: note.value for note in node.metadata_props}
        own = [frame for frame in notes[STACK_TRACE].split("File ") if __file__ in frame]
        frame = "File " + own[-1].replace(f"{ROOT}/", "").strip()
        onnx.helper.set_metadata_props(node, {SCOPES: notes[SCOPES], STACK_TRACE: frame})


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = train()
    digits, answers = examples(10_000)
    right = (model(digits)[1] == answers).all(-1).float().mean()
    print(f"{right:.1%} of {len(digits)} fresh sequences are sorted without a mistake")

    sample = torch.tensor([[3, 1, 4, 1, 5, 9, 2, 6]], dtype=torch.int32)
    exported = torch.onnx.export(
        model,
        (sample,),
        input_names=["digits"],
        output_names=["logits", "sorted"],
        opset_version=18,
    ).model_proto
    trim_metadata(exported)
    onnx.checker.check_model(exported, full_check=True)
    onnx.save(exported, ROOT / "samples/transformer.onnx")
    np.save(ROOT / "samples/digits.npy", sample.numpy())


if __name__ == "__main__":
    main()
