"""PyTorch's side of the probe."""

from __future__ import annotations

import contextlib
import importlib.util
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from answers import compare
from framework import Framework
from operators import check_operators
from smoke_train import smoke_train


class Torch(Framework):
    api = torch

    def __init__(self, device: str, place: str) -> None:
        self.device, self.place = torch.device(device), place
        self.nms_name = "torchvision's nms" if importlib.util.find_spec("torchvision") else None

    def seed(self, seed: int) -> None:
        torch.manual_seed(seed)

    def tensor(self, values: Sequence[float], shape: list[int], gradient: bool = False) -> Any:
        tensor = torch.tensor(list(values), dtype=torch.float32)
        return tensor.reshape(shape).to(self.device).requires_grad_(gradient)

    def to_float(self, tensor: Any) -> Any:
        return tensor.float()

    def channels_last(self, tensor: Any) -> Any:
        return tensor.permute(0, 2, 3, 1)

    def gather(self, rows: Any, chosen: Any) -> Any:
        return torch.gather(rows, 0, chosen.reshape([-1, 1]).expand(-1, rows.shape[1]))

    def join_channels(self, tensors: list[Any]) -> Any:
        return torch.cat(tensors, 1)

    def convolution(self, inputs: int, filters: int, window: int, stride: int, bias: bool = False) -> Any:
        return torch.nn.Conv2d(inputs, filters, window, stride, window // 2, bias=bias).to(self.device)

    def batch_norm(self, channels: int) -> Any:
        return torch.nn.BatchNorm2d(channels).to(self.device)

    def precision(self, mixed: bool) -> Any:
        """A GPU takes float16 and a CPU bfloat16. Before 1.10, only a GPU has either."""
        if not mixed:
            return contextlib.nullcontext()
        if hasattr(torch, "autocast"):
            return torch.autocast(self.device.type)
        return torch.cuda.amp.autocast(self.device.type == "cuda")

    def optimizer(self, layers: Any, mixed: bool) -> Callable[[Any, float], None]:
        adam = torch.optim.Adam(layers.parameters())
        # GradScaler moved in 2.3.
        amp = torch.amp if hasattr(getattr(torch, "amp", None), "GradScaler") else torch.cuda.amp
        scaler = amp.GradScaler(init_scale=1024.0, enabled=mixed and self.device.type == "cuda")

        def step(loss: Any, rate: float) -> None:
            adam.param_groups[0]["lr"] = rate
            adam.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(adam)
            scaler.update()

        return step

    def nms(self, corners: Any, scores: Any, overlap: float) -> Any:
        import torchvision

        return torchvision.ops.nms(corners, scores, overlap)


def about() -> dict[str, Any]:
    cuda = torch.version.cuda
    return {"version": str(torch.__version__), "cuda": cuda, "for_gpu": bool(cuda)}


def prove(gpus: list[str]) -> list[str]:
    # The network is too small to share, and idle threads spin in a container with few of its host's cores.
    torch.set_num_threads(1)
    torch.backends.cudnn.version()  # raises if it is not the cuDNN that this build needs, even without a GPU
    if gpus:
        torch.cuda.init()  # raises with the reason, which is_available() would keep to itself
        gpus = [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())]
    devices = [Torch("cpu", "the CPU"), *(Torch(f"cuda:{i}", name) for i, name in enumerate(gpus))]
    check_operators(devices)
    smoke_train(devices[1 if gpus else 0])
    return gpus


def reduce_as(rank: int, ranks: int, backend: str, device: str) -> None:
    if device == "cuda":
        torch.cuda.set_device(rank)
    meeting = Path("all-reduce").resolve().as_posix()
    store = torch.distributed.FileStore(meeting, ranks)
    torch.distributed.init_process_group(backend, store=store, rank=rank, world_size=ranks)
    values = torch.full([1 << 20], rank + 1.0, device=device)
    torch.distributed.all_reduce(values)
    extremes = [values.min().item(), values.max().item()]
    compare("the all-reduce", f"GPU {rank}", extremes, [ranks * (ranks + 1) / 2] * 2)
    torch.distributed.destroy_process_group()


def all_reduce(ranks: int, device: str = "cuda") -> str | None:
    """One process for each GPU, as in distributed training. Gives the backend, or None if there is none."""
    if not torch.distributed.is_available():
        return None
    backend = "nccl" if device == "cuda" and torch.distributed.is_nccl_available() else "gloo"
    torch.multiprocessing.spawn(reduce_as, (ranks, backend, device), nprocs=ranks)
    return backend
