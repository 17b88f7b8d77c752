// Transposes a matrix through a tile in shared memory, so that both reads and writes are coalesced.
// The build defines TILE (the tile's side), ROWS (a block has TILE x ROWS threads) and PAD.

#include <cuda_runtime.h>

static_assert(TILE % ROWS == 0, "ROWS must divide TILE");

__global__ void transpose(const float* __restrict__ in, float* __restrict__ out, int height, int width) {
    // With a PAD of 1, the elements of a column fall into different banks.
    __shared__ float tile[TILE][TILE + PAD];
    const int top = blockIdx.y * TILE, left = blockIdx.x * TILE, lane = threadIdx.x;

#pragma unroll
    for (int step = 0; step < TILE; step += ROWS) {
        const int row = step + threadIdx.y;
        if (top + row < height && left + lane < width)
            tile[row][lane] = in[size_t(top + row) * width + left + lane];
    }
    __syncthreads();
#pragma unroll
    for (int step = 0; step < TILE; step += ROWS) {
        const int column = step + threadIdx.y;
        if (left + column < width && top + lane < height)
            out[size_t(left + column) * height + top + lane] = tile[lane][column];
    }
}

// Queues the kernel on the stream. Returns null, or why it could not be launched.
extern "C" const char* launch(const float* in, float* out, int height, int width, cudaStream_t stream) {
    const dim3 grid((width + TILE - 1) / TILE, (height + TILE - 1) / TILE), block(TILE, ROWS);
    transpose<<<grid, block, 0, stream>>>(in, out, height, width);
    const cudaError_t error = cudaGetLastError();
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}
