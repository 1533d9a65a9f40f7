"""Times `attention` or `lstm` in PyTorch, in each set-up that may be fastest. Prints JSON Lines."""

import argparse

import peer
import torch
from peer import HEADS, HIDDEN, LENGTH, WIDTH
from torch import Tensor, nn
from torch.nn import functional
from torch_training import set_up_torch, torch_contender

SETUPS = {"attention": ["fused", "fused, compiled"], "lstm": ["fused"]}


class Block(nn.Module):
    """It leaves out the bias by distance, whose gradient the fused attention cannot give."""

    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH, bias=False))
        self.mixing = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, HIDDEN),
            nn.ReLU(inplace=True),
            nn.Linear(HIDDEN, WIDTH),
        )

    def forward(self, x: Tensor) -> Tensor:
        heads = self.qkv(x).view(-1, LENGTH, 3, HEADS, WIDTH // HEADS).unbind(2)
        query, key, value = (part.transpose(1, 2) for part in heads)
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.mixing(mixed.transpose(1, 2).reshape(-1, WIDTH))
        result: Tensor = x + self.mlp(x)
        return result


class Sequences(nn.Module):
    def __init__(self, workload: str) -> None:
        super().__init__()
        self.recurs = workload == "lstm"
        self.embedding = nn.Embedding(peer.TABLE_ROWS[workload][0], WIDTH)
        self.body = nn.LSTM(WIDTH, HIDDEN) if self.recurs else nn.Sequential(Block(), Block())
        self.output = nn.Linear(HIDDEN if self.recurs else WIDTH, 1)

    def forward(self, ids: Tensor, labels: Tensor) -> Tensor:
        if self.recurs:
            # Time first is the LSTM's own layout.
            ids, labels = ids.T, labels.T
            states = self.body(self.embedding(ids))[0]
        else:
            states = self.body(self.embedding(ids.flatten()))
        logits = self.output(states).view(labels.shape)
        return functional.binary_cross_entropy_with_logits(logits, labels)


def contender(options: argparse.Namespace, rows: peer.Rows, setup: str) -> peer.Contender:
    network = Sequences(options.workload).to(options.device)
    ids, labels = (
        torch.from_numpy(column).view(-1, options.batch_size // LENGTH, LENGTH).to(options.device)
        for column in (rows.ids, rows.labels)
    )
    return torch_contender(
        options, setup, network, lambda i: (ids[i % len(ids)], labels[i % len(ids)])
    )


def main() -> None:
    parser = peer.contender_parser(__doc__, 4096)
    parser.add_argument("workload", choices=SETUPS)
    options = parser.parse_args()
    set_up_torch(options)
    rows = peer.generated_rows(options.weft, options.workload, 16 * options.batch_size)
    peer.compete([contender(options, rows, setup) for setup in SETUPS[options.workload]], options)


if __name__ == "__main__":
    main()
