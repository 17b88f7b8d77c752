"""Training steps of other people's models, which know nothing of tunebase: `programs.py NAME SIZE`.

Prints the first step's time, which includes all tuning; the time that a later step's kernels take on the
GPU, and its wall time; and a number that depends on the step's outputs.
"""

import json
import statistics
import sys
import time

import torch
from torch.nn import functional

PROFILED_STEPS = 30


def gated_linear_attention(head_size):
    """flash-linear-attention's chunked GLA, forward and backward."""
    from fla.ops import chunk_gla

    shape = (2, 4096, 8, head_size)
    query, key, value, gate = (torch.randn(shape, device="cuda", dtype=torch.bfloat16) for _ in range(4))
    query, key = functional.normalize(query, dim=-1), functional.normalize(key, dim=-1)
    inputs = [each.requires_grad_() for each in (query, key, value, functional.logsigmoid(gate.float()) / 16)]

    def step():
        loss = chunk_gla(*inputs)[0].float().square().mean()
        gradients = torch.autograd.grad(loss, inputs)
        return loss + sum(gradient.float().abs().sum() for gradient in gradients)

    return step


def gpt2(length):
    """Two layers of GPT-2 with random weights, under `torch.compile` with max-autotune."""
    from transformers import GPT2Config, GPT2LMHeadModel

    no_dropout = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), 0)
    tokens = torch.randint(8192, (8, length), device="cuda")
    model = GPT2LMHeadModel(GPT2Config(n_layer=2, vocab_size=8192, use_cache=False, **no_dropout))
    model = model.to("cuda", torch.bfloat16)
    compiled = torch.compile(model, mode="max-autotune-no-cudagraphs", dynamic=False)

    def step():
        model.zero_grad()
        loss = compiled(tokens, labels=tokens).loss
        loss.backward()
        return loss

    return step


def liger(tokens, device="cuda"):
    """Liger's RMSNorm, LayerNorm, RoPE, SwiGLU and cross-entropy, forward and backward, with no matmuls.

    The sizes are Llama 3 8B's, with Llama 2's vocabulary. None of these kernels has a tuner.
    """
    import torch.distributed.tensor
    from liger_kernel.ops.cross_entropy import LigerCrossEntropyFunction
    from liger_kernel.ops.layer_norm import LigerLayerNormFunction
    from liger_kernel.ops.rms_norm import LigerRMSNormFunction
    from liger_kernel.ops.rope import LigerRopeFunction
    from liger_kernel.ops.swiglu import LigerSiLUMulFunction

    def random(*shape):
        return torch.randn(shape, device=device, dtype=torch.bfloat16)

    hidden, weight, bias = random(tokens, 4096), random(4096), random(4096)
    query, key = random(1, tokens, 32, 128), random(1, tokens, 8, 128)
    gate, up, logits = random(tokens, 14336), random(tokens, 14336), random(tokens, 32000)
    angles, labels = random(1, tokens, 64).repeat(1, 1, 2), torch.randint(32000, (tokens,), device=device)
    cos, sin = angles.cos(), angles.sin()

    def rope(query, key):
        return LigerRopeFunction.apply(query.transpose(1, 2), key.transpose(1, 2), cos, sin)

    layers = [
        (lambda *inputs: [LigerRMSNormFunction.apply(*inputs, 1e-5, 0.0, "llama", True)], hidden, weight),
        (lambda *inputs: [LigerLayerNormFunction.apply(*inputs, 1e-5)], hidden, weight, bias),
        (rope, query, key),
        (lambda *inputs: [LigerSiLUMulFunction.apply(*inputs)], gate, up),
        (lambda logits: LigerCrossEntropyFunction.apply(logits, labels, None)[:1], logits),
    ]

    def step():
        samples = []
        for layer, *originals in layers:
            # Liger overwrites inputs and incoming gradients, so each step needs copies.
            inputs = [each.detach().requires_grad_().clone() for each in originals]
            outputs = layer(*inputs)
            gradients = torch.autograd.grad(outputs, inputs, [each.detach().clone() for each in outputs])
            for each in *outputs, *gradients:
                samples.append(each.detach().as_strided([each.numel() // 997 or 1], [997]).float())
        return torch.cat(samples).abs().sum()

    return step


def wall_time_ms(step):
    torch.cuda.synchronize()
    times = []
    for _ in range(10 * PROFILED_STEPS):
        started = time.perf_counter()
        step()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - started) * 1e3)
    return statistics.median(times)


def kernel_time_ms(step):
    for _ in range(PROFILED_STEPS):
        step()
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(PROFILED_STEPS):
            step()
        torch.cuda.synchronize()
    return sum(event.device_time_total for event in profile.key_averages()) / 1e3 / PROFILED_STEPS


PROGRAMS = {"gla": gated_linear_attention, "gpt2": gpt2, "liger": liger}

if __name__ == "__main__":
    torch.manual_seed(0)
    step = PROGRAMS[sys.argv[1]](int(sys.argv[2]))
    started = time.perf_counter()
    checksum = step().item()
    first_step_s = round(time.perf_counter() - started, 2)
    wall_ms = round(min(wall_time_ms(step) for _ in range(3)), 4)  # before the profiler slows launches
    times = {"first_step_s": first_step_s, "kernels_ms": round(kernel_time_ms(step), 4), "wall_ms": wall_ms}
    print(json.dumps(times | {"checksum": checksum}))
