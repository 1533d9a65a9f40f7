"""Times a workload in PyTorch, in each set-up that may be its fastest. Prints JSON Lines."""

import argparse
import warnings
from collections.abc import Callable
from contextlib import nullcontext

import peer
import torch
import torch_networks as networks
from torch import Tensor, nn

Batch = tuple[Tensor, Tensor, Tensor]
Step = Callable[[Batch], object]

BY_HAND = ["Adagrad by hand", "Adagrad by hand, compiled"]
SETUPS = {
    "wide": [
        "sparse Adagrad",
        "sparse Adagrad, separate tables",
        "dense fused Adam",
        "compiled",
        *BY_HAND,
    ],
    "dlrm": ["sparse Adagrad", *BY_HAND],
    "predict": ["eager", "compiled"],
}
FBGEMM_SETUPS = {
    "dlrm": ["FBGEMM tables", "FBGEMM tables, compiled"],
    "lookup": ["FBGEMM tables"],
    "lookup-forward": ["FBGEMM tables"],
}
# The workload whose rows each one takes, and how many.
ROWS = {
    "wide": ("wide", 262_144),
    "dlrm": ("dlrm", 65_536),
    "lookup": ("lookup", 16_384),
    "lookup-forward": ("lookup", 16_384),
    "predict": ("wide", 4096),
}
GRAPHED = "dense fused Adam, CUDA graph"


def batches(rows: peer.Rows, size: int, setup: str, device: str) -> list[Batch]:
    """Every batch, already on the device and in the layout that the tables take."""
    parts = [torch.from_numpy(array).to(device) for array in (rows.ids, rows.numbers, rows.labels)]
    result = []
    for first in range(0, len(rows.labels) - size + 1, size):
        ids, numbers, labels = (part[first : first + size] for part in parts)
        result.append(
            (ids.transpose(0, 1).flatten() if "FBGEMM" in setup else ids, numbers, labels)
        )
    return result


def lookup_step(size: int, bag: int, device: str, update: bool) -> Step:
    table_rows, width = peer.TABLE_ROWS["lookup"], peer.WIDTHS["lookup"]
    tables = networks.fbgemm_tables(table_rows, width, device)
    offsets = torch.arange(len(table_rows) * size + 1, device=device) * bag
    if not update:
        return lambda batch: tables(batch[0], offsets)
    gradient = torch.randn(size, len(table_rows) * width, device=device) / size
    return lambda batch: tables(batch[0], offsets).backward(gradient)


def predict_step(setup: str, device: str) -> Step:
    rows, width = peer.TABLE_ROWS["wide"], peer.WIDTHS["wide"]
    tables = networks.OneTable(rows, width, sparse=False)
    network = (
        nn.Sequential(tables, networks.Wide(len(rows), width).layers, nn.Sigmoid())
        .to(device)
        .eval()
    )
    run: Callable[[Tensor], Tensor] = network.requires_grad_(False)
    if setup == "compiled":
        run = torch.compile(network)
    return lambda batch: run(batch[0]).item()


def train_step(options: argparse.Namespace, setup: str) -> Step:
    workload, size, device = options.workload, options.batch_size, options.device
    bf16 = options.precision == "bf16"
    rows = peer.table_rows(workload, options.tables)
    width = options.embedding_size or peer.WIDTHS[workload]
    top = (networks.Wide if workload == "wide" else networks.Dlrm)(len(rows), width).to(device)
    extra = []
    if "FBGEMM" in setup:
        tables = networks.fbgemm_tables(rows, width, device)
        extra = [torch.arange(len(rows) * size + 1, device=device)]
    elif setup in BY_HAND:
        tables = networks.HandUpdatedTable(rows, width, workload == "dlrm").to(device)
    elif "separate" in setup:
        tables = networks.SeparateTables(rows, width).to(device)
    else:
        tables = networks.OneTable(rows, width, sparse="Adam" not in setup).to(device)

    optimizers: list[torch.optim.Optimizer]
    if "Adam" in setup:
        weights = [*tables.parameters(), *top.parameters()]
        optimizers = [torch.optim.Adam(weights, fused=True, capturable=setup == GRAPHED)]
    else:
        rate = peer.LEARNING_RATE
        optimizers = [torch.optim.Adagrad(top.parameters(), rate, fused=device == "cpu")]
        if "FBGEMM" not in setup and setup not in BY_HAND:
            optimizers.append(torch.optim.Adagrad(tables.parameters(), rate))

    def loss_of(vectors: Tensor, numbers: Tensor, labels: Tensor) -> Tensor:
        with torch.autocast(device, torch.bfloat16) if bf16 else nullcontext():
            logits = top(vectors, numbers)
        return nn.functional.binary_cross_entropy_with_logits(logits.float(), labels)

    # Sparse gradients cannot be compiled, so the tables stay eager.
    loss = torch.compile(loss_of, dynamic=False) if "compiled" in setup else loss_of

    def step(batch: Batch) -> None:
        for optimizer in optimizers:
            optimizer.zero_grad()
        torch.autograd.backward(loss(tables(batch[0], *extra), batch[1], batch[2]))
        for optimizer in optimizers:
            optimizer.step()
        if isinstance(tables, networks.HandUpdatedTable):
            tables.update()

    return step


def graphed(step: Step, example: Batch) -> Step:
    """Records a step once, and replays it on copies of each batch."""
    held = (example[0].clone(), example[1].clone(), example[2].clone())
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            step(held)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step(held)

    def replay(batch: Batch) -> None:
        for target, source in zip(held, batch, strict=True):
            target.copy_(source)
        graph.replay()

    return replay


def contender(options: argparse.Namespace, rows: peer.Rows, setup: str) -> peer.Contender:
    size = options.batch_size
    data = batches(rows, size, setup, options.device)
    if options.workload.startswith("lookup"):
        step = lookup_step(size, rows.ids.shape[2], options.device, options.workload == "lookup")
    elif options.workload == "predict":
        step = predict_step(setup, options.device)
    else:
        step = train_step(options, setup)
    if setup == GRAPHED:
        step = graphed(step, data[0])
    wait = torch.cuda.synchronize if options.device == "cuda" else lambda: None
    name = f"PyTorch {torch.__version__.split('+')[0]}"
    return peer.Contender(name, setup, size, lambda i: step(data[i % len(data)]), wait)


def main() -> None:
    parser = peer.contender_parser(__doc__, 1024)
    parser.add_argument("workload", choices=ROWS)
    parser.add_argument("--fbgemm", action="store_true", help="the set-ups with FBGEMM's tables")
    parser.add_argument("--setup", action="append", help="only this set-up")
    options = parser.parse_args()

    warnings.simplefilter("ignore")
    peer.keep_freed_memory()
    torch.set_num_threads(options.threads)
    torch.set_flush_denormal(True)
    rows = peer.generated_rows(options.weft, *ROWS[options.workload], options.ids, options.tables)
    setups = (FBGEMM_SETUPS if options.fbgemm else SETUPS)[options.workload]
    if options.device == "cuda" and options.workload == "wide":
        setups = [*setups, GRAPHED]
    contenders = [contender(options, rows, setup) for setup in options.setup or setups]
    with torch.inference_mode(options.workload == "predict"):
        peer.compete(contenders, options)


if __name__ == "__main__":
    main()
