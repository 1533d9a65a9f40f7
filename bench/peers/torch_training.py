"""What the PyTorch peers that train a whole module with Adagrad share."""

import argparse
import warnings
from collections.abc import Callable

import peer
import torch
from torch import Tensor, nn


def set_up_torch(options: argparse.Namespace) -> None:
    warnings.simplefilter("ignore")
    peer.keep_freed_memory()
    torch.set_num_threads(options.threads)
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False


def torch_contender(
    options: argparse.Namespace,
    setup: str,
    network: nn.Module,
    batch: Callable[[int], tuple[Tensor, Tensor]],
) -> peer.Contender:
    """`network` turns the inputs and the labels of a batch into its loss."""
    device = options.device
    optimizer = torch.optim.Adagrad(network.parameters(), peer.LEARNING_RATE, fused=device == "cpu")
    loss = torch.compile(network, dynamic=False) if "compiled" in setup else network

    def step(index: int) -> None:
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=options.precision == "bf16"):
            value = loss(*batch(index))
        torch.autograd.backward(value)
        optimizer.step()

    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    name = f"PyTorch {torch.__version__.split('+')[0]}"
    return peer.Contender(name, setup, options.batch_size, step, wait)
