"""Times the `cnn` workload in PyTorch, in each set-up that may be fastest. Prints JSON Lines."""

import argparse

import peer
import torch
from torch import Tensor, nn
from torch_training import set_up_torch, torch_contender

SETUPS = ["contiguous", "channels_last", "channels_last, compiled"]
ROWS = 4096
SIDE = 28


class Cnn(nn.Module):
    def __init__(self, channels_last: bool) -> None:
        super().__init__()
        self.channels_last = channels_last
        # ReLU after the pool gives the same values from a quarter of the elements.
        self.features = nn.Sequential(
            nn.Conv2d(1, 32, 3),
            nn.ReLU(inplace=True),
            nn.Conv2d(32, 64, 3),
            nn.MaxPool2d(2),
            nn.ReLU(inplace=True),
        )
        self.head = nn.Sequential(
            nn.Linear(12 * 12 * 64, 128), nn.ReLU(inplace=True), nn.Linear(128, 10)
        )

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        features = self.features(images)
        # In the order of memory, so that flattening copies nothing.
        if self.channels_last:
            features = features.permute(0, 2, 3, 1)
        return nn.functional.cross_entropy(self.head(features.flatten(1)), labels)


def contender(options: argparse.Namespace, rows: peer.Rows, setup: str) -> peer.Contender:
    device, size = options.device, options.batch_size
    channels_last = "channels_last" in setup
    layout = torch.channels_last if channels_last else torch.contiguous_format
    network = Cnn(channels_last).to(device)
    for weights in network.features.parameters():
        if weights.dim() == 4:
            weights.data = weights.data.to(memory_format=layout)
    images = torch.from_numpy(rows.numbers).view(-1, 1, SIDE, SIDE).to(device, memory_format=layout)
    labels = torch.from_numpy(rows.labels).long().to(device)

    def batch(index: int) -> tuple[Tensor, Tensor]:
        first = index % (len(labels) // size) * size
        return images[first : first + size], labels[first : first + size]

    return torch_contender(options, setup, network, batch)


def main() -> None:
    parser = peer.contender_parser(__doc__, 128)
    parser.add_argument("--setup", action="append", choices=SETUPS, help="only this set-up")
    options = parser.parse_args()

    set_up_torch(options)
    rows = peer.generated_rows(options.weft, "cnn", max(ROWS, options.batch_size))
    peer.compete([contender(options, rows, setup) for setup in options.setup or SETUPS], options)


if __name__ == "__main__":
    main()
