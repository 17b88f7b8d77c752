"""vLLM's and SGLang's quantised GEMM config files: a winner for each row count, with no timing."""

from collections.abc import Iterator

from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.io.source import InputFile
from tunebase.formats.serving.file_names import GEMM_NAME
from tunebase.formats.serving.reading import (
    CHANNELWISE,
    identified_by_version,
    maps_sizes_to_configs,
    named_layer,
    winners_of,
)

_BLOCK_KERNELS = {"fp8_w8a8": "w8a8_block_fp8_matmul", "int8_w8a8": "w8a8_block_int8_matmul"}


def detect(source: InputFile) -> bool:
    return GEMM_NAME.match(source.name) is not None and maps_sizes_to_configs(source)


def read(source: InputFile) -> Iterator[LogEntry]:
    layer = named_layer(source)
    dtype = str(layer.get("dtype"))
    kernel = "triton_scaled_mm" if dtype == CHANNELWISE else "gemm"
    # TileLang's files have the same names, with other members in their configs.
    if "block_shape" in layer and '"BLOCK_SIZE_M"' in source.head:
        kernel = _BLOCK_KERNELS.get(dtype, kernel)
    yield from identified_by_version(winners_of(source, layer, LoggedSearch(default_kernel=kernel)))
