"""Saves the memory of a launch's tensors, and makes them again with their strides, alignment and aliasing.

A kernel may reach past a view, so a storage is saved whole where that costs little. Of a view into a much
larger storage, only the part that it spans is saved, and only its elements if they are far apart.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

_ALWAYS_WHOLE = 2**20  # bytes of a storage
_WASTE = 4  # how many times the needed bytes are saved, to keep a storage or a span whole
_ALIGNMENT = 256
_CHUNK = 2**26


class _Bytes(NamedTuple):
    """Strided bytes. `start` is an address while saving, and an offset into a region afterwards."""

    start: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def end(self) -> int:
        return self.start + 1 + sum((n - 1) * step for n, step in zip(self.shape, self.strides, strict=True))


@dataclass
class _Region:
    """Memory that is allocated as one, since tensors overlap in it."""

    size: int
    is_on_host: bool  # although the launch is on a GPU
    saved: list[_Bytes] = field(default_factory=list)


class _View(NamedTuple):
    region: int | None  # None if it has no elements
    offset: int  # in elements
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: Any


@dataclass
class MemoryLayout:
    regions: list[_Region]
    views: list[_View]

    def tensors(self, content: bytearray, device: Any) -> list[Any]:
        left = torch.frombuffer(content or bytearray(1), dtype=torch.uint8)
        storages = []
        for region in self.regions:
            is_pinned = region.is_on_host and torch.device(device).type != "cpu"
            where = "cpu" if is_pinned else device
            memory = torch.zeros(region.size, dtype=torch.uint8, device=where, pin_memory=is_pinned)
            for part in region.saved:
                memory.as_strided(part.shape, part.strides, part.start).copy_(
                    left[: part.size].view(part.shape)
                )
                left = left[part.size :]
            storages.append(memory.untyped_storage())
        return [_tensor(view, storages, device) for view in self.views]


class MemorySnapshot:
    """Says what it would save before it copies anything."""

    def __init__(self, tensors: Sequence[Any], limit: float) -> None:
        self._plan(tensors, keep_storages=True)
        if self.size > limit:
            self._plan(tensors, keep_storages=False)

    @property
    def size(self) -> int:
        return sum(part.size for _, part in self._sources)

    def chunks(self) -> Iterator[bytearray]:
        """The content, in pieces, so that the host needs little memory."""
        for storage, part in self._sources:
            memory = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
            memory = memory.as_strided(part.shape, part.strides, part.start - storage.data_ptr())
            for piece in memory.split(max(1, _CHUNK * part.shape[0] // part.size)):
                chunk = bytearray(piece.numel())
                torch.frombuffer(chunk, dtype=torch.uint8).view(piece.shape).copy_(piece)
                yield chunk

    def _plan(self, tensors: Sequence[Any], *, keep_storages: bool) -> None:
        views = [_View(None, 0, tuple(each.shape), each.stride(), each.dtype) for each in tensors]
        self.layout = MemoryLayout([], views)
        self._sources: list[tuple[Any, _Bytes]] = []
        uses_gpu = any(each.device.type != "cpu" for each in tensors)
        parts = {number: _to_save(each, keep_storages) for number, each in enumerate(tensors) if each.numel()}
        device, start, end, covered = None, 0, 0, 0
        for number in sorted(parts, key=lambda n: (str(tensors[n].device), parts[n].start, -parts[n].size)):
            tensor, part = tensors[number], parts[number]
            storage = tensor.untyped_storage()
            if tensor.device != device or part.start >= end:
                start = part.start - (part.start - storage.data_ptr()) % _ALIGNMENT - storage.data_ptr() % 16
                device, end, covered = tensor.device, part.start, part.start
                self.layout.regions.append(_Region(0, uses_gpu and device.type == "cpu"))
            region, end = self.layout.regions[-1], max(end, part.end)
            region.size = end - start
            offset = (tensor.data_ptr() - start) // tensor.element_size()
            views[number] = views[number]._replace(region=len(self.layout.regions) - 1, offset=offset)
            if part.end <= covered:
                continue
            if len(part.shape) == 1:
                part, covered = _dense(max(part.start, covered), part.end), part.end
            region.saved.append(part._replace(start=part.start - start))
            self._sources.append((storage, part))


def _to_save(tensor: Any, keep_storages: bool) -> _Bytes:
    width, storage = tensor.element_size(), tensor.untyped_storage()
    axes = [(size, step * width) for size, step in zip(tensor.shape, tensor.stride(), strict=True) if step]
    shape, strides = zip(*axes, (width, 1), strict=True)
    elements = _Bytes(tensor.data_ptr(), shape, strides)
    waste = _WASTE if keep_storages else 1
    if keep_storages and storage.nbytes() <= max(_ALWAYS_WHOLE, waste * elements.size):
        return _dense(storage.data_ptr(), storage.data_ptr() + storage.nbytes())
    span = _dense(elements.start, elements.end)
    return span if span.size <= waste * elements.size else elements


def _dense(start: int, end: int) -> _Bytes:
    return _Bytes(start, (end - start,), (1,))


def _tensor(view: _View, storages: list[Any], device: Any) -> Any:
    if view.region is None:
        return torch.empty_strided(view.shape, view.strides, dtype=view.dtype, device=device)
    storage = storages[view.region]
    empty = torch.empty(0, dtype=view.dtype, device=storage.device)
    return empty.set_(storage, view.offset, view.shape, view.strides)
