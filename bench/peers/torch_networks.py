"""The `wide` and `dlrm` networks, and their tables, in PyTorch."""

import itertools

import torch
from peer import LEARNING_RATE
from torch import Tensor, nn


def mlp(sizes: list[int], last_relu: bool = False) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in itertools.pairwise(sizes):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*(layers if last_relu else layers[:-1]))


class OneTable(nn.Module):
    """All tables in one, which takes one lookup and one update."""

    starts: Tensor

    def __init__(self, rows: list[int], width: int, sparse: bool) -> None:
        super().__init__()
        self.table = nn.Embedding(sum(rows), width, sparse=sparse)
        nn.init.uniform_(self.table.weight, -0.05, 0.05)
        self.register_buffer("starts", torch.tensor([0, *itertools.accumulate(rows)][:-1]))

    def forward(self, ids: Tensor) -> Tensor:
        vectors: Tensor = self.table(ids + self.starts)
        return vectors.flatten(1)


class HandUpdatedTable(OneTable):
    """Adagrad on the distinct rows of a batch, with no sparse tensor and no optimizer."""

    squares: Tensor

    def __init__(self, rows: list[int], width: int, rowwise: bool) -> None:
        super().__init__(rows, width, sparse=False)
        self.table.requires_grad_(False)
        self.rowwise = rowwise
        self.register_buffer("squares", torch.zeros(sum(rows), 1 if rowwise else width))

    def forward(self, ids: Tensor) -> Tensor:
        self.ids = (ids + self.starts).flatten()
        self.vectors = self.table.weight.data.index_select(0, self.ids).requires_grad_()
        return self.vectors.view(len(ids), -1)

    def update(self) -> None:
        assert self.vectors.grad is not None
        weights = self.table.weight.data
        rows, slots = torch.unique(self.ids, return_inverse=True)
        gradient = weights.new_zeros(len(rows), weights.shape[1])
        gradient.index_add_(0, slots, self.vectors.grad)
        squares = self.squares.index_select(0, rows)
        if self.rowwise:
            squares += gradient.square().mean(1, keepdim=True)
        else:
            squares.addcmul_(gradient, gradient)
        self.squares.index_copy_(0, rows, squares)
        moved = weights.index_select(0, rows)
        moved.addcdiv_(gradient, squares.sqrt_().add_(1e-8), value=-LEARNING_RATE)
        weights.index_copy_(0, rows, moved)


class SeparateTables(nn.Module):
    def __init__(self, rows: list[int], width: int) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(count, width, sparse=True) for count in rows)
        for weights in self.parameters():
            nn.init.uniform_(weights, -0.05, 0.05)

    def forward(self, ids: Tensor) -> Tensor:
        return torch.cat([table(ids[:, i]) for i, table in enumerate(self.tables)], 1)


def fbgemm_tables(rows: list[int], width: int, device: str) -> nn.Module:
    """Table-batched bags, which apply row-wise Adagrad in their backward pass."""
    from fbgemm_gpu import split_table_batched_embeddings_ops_training as batched
    from fbgemm_gpu.split_embedding_configs import EmbOptimType

    on_cpu = device == "cpu"
    place = batched.EmbeddingLocation.HOST if on_cpu else batched.EmbeddingLocation.DEVICE
    compute = batched.ComputeDevice.CPU if on_cpu else batched.ComputeDevice.CUDA
    tables: nn.Module = batched.SplitTableBatchedEmbeddingBagsCodegen(
        [(count, width, place, compute) for count in rows],
        optimizer=EmbOptimType.EXACT_ROWWISE_ADAGRAD,
        learning_rate=LEARNING_RATE,
        bounds_check_mode=batched.BoundsCheckMode.NONE,
    )
    return tables


class Wide(nn.Module):
    """What follows the tables in `wide`."""

    def __init__(self, tables: int, width: int) -> None:
        super().__init__()
        self.layers = mlp([tables * width, 256, 128, 1])

    def forward(self, vectors: Tensor, _numbers: Tensor) -> Tensor:
        logits: Tensor = self.layers(vectors)
        return logits.squeeze(1)


class Dlrm(nn.Module):
    """What follows the tables in `dlrm`."""

    pairs: Tensor

    def __init__(self, tables: int, width: int) -> None:
        super().__init__()
        self.width = width
        left, right = torch.tril_indices(tables + 1, tables + 1, -1)
        self.register_buffer("pairs", left * (tables + 1) + right)
        self.bottom = mlp([13, 512, 256, width], last_relu=True)
        self.top = mlp([width + len(left), 512, 256, 1])

    def forward(self, vectors: Tensor, numbers: Tensor) -> Tensor:
        bottom = self.bottom(numbers)
        stack = torch.cat([bottom, vectors], 1).unflatten(1, (-1, self.width))
        dots = torch.bmm(stack, stack.transpose(1, 2)).flatten(1).index_select(1, self.pairs)
        logits: Tensor = self.top(torch.cat([bottom, dots], 1))
        return logits.squeeze(1)
