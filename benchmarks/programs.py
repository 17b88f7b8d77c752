"""Training steps of other people's models, which know nothing of tunebase: `programs.py NAME SIZE`.

Prints the first step's time, which includes all tuning; the time that a later step's kernels take on the
GPU; and a number that depends on the step's outputs.
"""

import json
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


def kernel_time_ms(step):
    for _ in range(PROFILED_STEPS):
        step()
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(PROFILED_STEPS):
            step()
        torch.cuda.synchronize()
    return sum(event.device_time_total for event in profile.key_averages()) / 1e3 / PROFILED_STEPS


PROGRAMS = {"gla": gated_linear_attention, "gpt2": gpt2}

if __name__ == "__main__":
    torch.manual_seed(0)
    step = PROGRAMS[sys.argv[1]](int(sys.argv[2]))
    started = time.perf_counter()
    checksum = step().item()
    first_step_s = round(time.perf_counter() - started, 2)
    print(
        json.dumps(
            {"first_step_s": first_step_s, "kernels_ms": round(kernel_time_ms(step), 4), "checksum": checksum}
        )
    )
