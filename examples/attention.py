"""Causal attention that never stores the score matrix, tuned against torch's own.

tunebase sweep example:attention
"""

import torch
import triton
import triton.language as tl

import tunebase


@triton.jit
def attention_kernel(
    q, k, v, out, length, scale, DIM: tl.constexpr, BLOCK_Q: tl.constexpr, BLOCK_K: tl.constexpr
):
    """One block of queries of one head, for contiguous tensors of shape (batch, heads, length, DIM)."""
    first_query = tl.program_id(0) * BLOCK_Q
    features = tl.program_id(1).to(tl.int64) * length * DIM + tl.arange(0, DIM)[None, :]
    queries = first_query + tl.arange(0, BLOCK_Q)[:, None]
    query_block = tl.load(q + features + queries * DIM, mask=queries < length, other=0.0)

    peak = tl.full((BLOCK_Q, 1), float("-inf"), tl.float32)
    total = tl.zeros((BLOCK_Q, 1), tl.float32)
    mixed = tl.zeros((BLOCK_Q, DIM), tl.float32)
    for start in range(0, tl.minimum(first_query + BLOCK_Q, length), BLOCK_K):
        keys = start + tl.arange(0, BLOCK_K)
        where, present = features + keys[:, None] * DIM, keys[:, None] < length
        scores = tl.dot(query_block, tl.trans(tl.load(k + where, mask=present, other=0.0))) * scale
        scores = tl.where(keys[None, :] <= queries, scores, float("-inf"))
        # What has been summed so far is relative to the old peak.
        higher = tl.maximum(peak, tl.max(scores, axis=1, keep_dims=True))
        fade, weights = tl.exp(peak - higher), tl.exp(scores - higher)
        values = tl.load(v + where, mask=present, other=0.0)
        total = total * fade + tl.sum(weights, axis=1, keep_dims=True)
        mixed = tl.dot(weights.to(values.dtype), values, mixed * fade)
        peak = higher
    tl.store(out + features + queries * DIM, (mixed / total).to(out.dtype.element_ty), mask=queries < length)


def attention(config, q, k, v):
    batch, heads, length, dim = q.shape
    out = torch.empty_like(q)
    grid = (triton.cdiv(length, config["BLOCK_Q"]), batch * heads)
    attention_kernel[grid](q, k, v, out, length, dim**-0.5, DIM=dim, **config)
    return out


def make_inputs(key, device):
    shape = (key["batch"], key["heads"], key["length"], key["dim"])
    return tuple(torch.randn(shape, dtype=getattr(torch, key["dtype"]), device=device) for _ in range(3))


def torch_attention(q, k, v):
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def reference(q, k, v):
    return torch_attention(q.float(), k.float(), v.float())


def small_enough(config, key, target):
    return target.backend != "interpreter" or key["batch"] * key["heads"] * key["length"] <= 512


def for_target(config, target):
    """The interpreter has no warps or pipeline, so configs that differ only in those are duplicates."""
    return config | {"num_warps": 4, "num_stages": 2} if target.backend == "interpreter" else config


SHAPES = [(1, 2, 112, 64), (4, 16, 1024, 64), (1, 16, 4096, 128)]

sweep = tunebase.Sweep(
    name="attention",
    keys=[{"batch": b, "heads": h, "length": n, "dim": d, "dtype": "float16"} for b, h, n, d in SHAPES],
    space={"BLOCK_Q": [64, 128], "BLOCK_K": [32, 64, 128], "num_warps": [4, 8], "num_stages": [2, 3]},
    inputs=make_inputs,
    run=attention,
    reference=reference,
    rules={"small enough for the interpreter": small_enough},
    rewrite=for_target,
    baseline=torch_attention,
)
