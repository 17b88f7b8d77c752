"""A training step of a real model under plain `torch.compile`: `reduction_models.py NAME [--table FILE]`.

It knows nothing of tunebase. It prints a line of JSON after the first step, with the config that each looped
reduction used. If a line then arrives on standard input, it prints the GPU time of later steps.
"""

import argparse
import fcntl
import json
import sys
import tempfile
from pathlib import Path

import torch
from torch._inductor import config
from torch._inductor.runtime import triton_heuristics
from torch.nn import functional

PROFILED_STEPS = 20
VOCABULARY = 16384


def language_model(model, batch, length):
    tokens = torch.randint(VOCABULARY, (batch, length))
    return model, lambda compiled, tokens: compiled(tokens, labels=tokens).loss, [tokens]


def image_model(model, batch):
    inputs = [torch.randn(batch, 3, 224, 224, dtype=torch.bfloat16), torch.randint(1000, (batch,))]
    return model, lambda compiled, x, y: functional.cross_entropy(compiled(x).float(), y), inputs


def gpt2():
    from transformers import GPT2Config, GPT2LMHeadModel

    no_dropout = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), 0.0)
    sizes = {"n_layer": 2, "n_embd": 1280, "n_head": 20, "vocab_size": VOCABULARY}
    settings = GPT2Config(use_cache=False, bos_token_id=0, eos_token_id=0, **sizes, **no_dropout)
    return language_model(GPT2LMHeadModel(settings), 8, 512)


def llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 2048, "intermediate_size": 5632, "num_attention_heads": 16}
    settings = LlamaConfig(num_hidden_layers=2, vocab_size=VOCABULARY, use_cache=False, **sizes)
    return language_model(LlamaForCausalLM(settings), 2, 1024)


def vit():
    from torchvision.models import VisionTransformer

    model = VisionTransformer(224, 16, num_layers=2, num_heads=12, hidden_dim=768, mlp_dim=3072)
    torch.nn.init.normal_(
        model.heads.head.weight, std=0.02
    )  # It starts as zeros, and so would all gradients.
    return image_model(model, 32)


def resnet():
    from torchvision.models.resnet import BasicBlock, ResNet

    return image_model(ResNet(BasicBlock, [1, 1, 1, 1]), 32)


def bert():
    from transformers import BertConfig, BertForMaskedLM

    no_dropout = dict.fromkeys(("hidden_dropout_prob", "attention_probs_dropout_prob"), 0.0)
    sizes = {"hidden_size": 1024, "intermediate_size": 4096, "num_attention_heads": 16}
    settings = BertConfig(num_hidden_layers=2, vocab_size=VOCABULARY, **sizes, **no_dropout)
    return language_model(BertForMaskedLM(settings), 16, 384)


def neox():
    from transformers import GPTNeoXConfig, GPTNeoXForCausalLM

    sizes = {"hidden_size": 2560, "intermediate_size": 10240, "num_attention_heads": 32}
    settings = GPTNeoXConfig(num_hidden_layers=1, vocab_size=VOCABULARY, use_cache=False, **sizes)
    return language_model(GPTNeoXForCausalLM(settings), 4, 768)


def convnext():
    from torchvision.models.convnext import CNBlockConfig, ConvNeXt

    stages = [CNBlockConfig(96, 192, 1), CNBlockConfig(192, 384, 1), CNBlockConfig(384, None, 1)]
    return image_model(ConvNeXt(stages), 32)


def mobilenet():
    from torchvision.models import MobileNetV2

    stages = [[1, 16, 1, 1], [6, 24, 1, 2], [6, 64, 1, 2]]
    return image_model(MobileNetV2(inverted_residual_setting=stages, dropout=0.0), 24)


MODELS = {each.__name__: each for each in (gpt2, llama, vit, resnet, bert, neox, convnext, mobilenet)}


def watch():
    """The tuners that get launched, and the names of those that time a config."""
    launched, timed = {}, []
    owner = triton_heuristics.CachingAutotuner
    run, bench = owner.run, owner.bench

    def noting_run(tuner, *args, **kwargs):
        launched[id(tuner)] = tuner
        return run(tuner, *args, **kwargs)

    def bench_alone(tuner, *args, **kwargs):
        """Programs that run side by side take turns, so that they do not spoil Inductor's choices."""
        timed.append(tuner.fn.__name__)
        with Path(tempfile.gettempdir(), "reduction_models.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return bench(tuner, *args, **kwargs)

    owner.run, owner.bench = noting_run, bench_alone
    return launched, timed


def configs_used(tuners):
    """By the kernel's name in Inductor's lookup table."""
    found = {}
    for tuner in tuners:
        if tuner.fn.__name__.startswith("triton_red_"):
            digest = triton_heuristics.generate_lookup_hash_from_source_code(
                str(tuner.size_hints), tuner.fn.src
            )
            used = tuner.launchers[0].config
            found[digest] = used.kwargs | {"num_warps": used.num_warps, "num_stages": used.num_stages}
    return found


def gpu_times_ms(step):
    for _ in range(PROFILED_STEPS):
        step()
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(PROFILED_STEPS):
            step()
        torch.cuda.synchronize()
    times = {event.key: event.device_time_total / 1e3 / PROFILED_STEPS for event in profile.key_averages()}
    reductions = sum(ms for name, ms in times.items() if name.startswith("triton_red_"))
    return {"kernels_ms": sum(times.values()), "reductions_ms": reductions}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=MODELS)
    parser.add_argument("--table", type=Path, help="What `tunebase export --to inductor-table` wrote.")
    arguments = parser.parse_args()
    if arguments.table:
        config.autotune_lookup_table = json.loads(arguments.table.read_text())
        config.dynamic_scale_rblock = False
    launched, timed = watch()
    torch.manual_seed(0)
    with torch.device("cuda"):
        model, loss_of, inputs = MODELS[arguments.name]()
    compiled = torch.compile(model.to(torch.bfloat16))

    def step():
        model.zero_grad()
        loss = loss_of(compiled, *inputs)
        loss.backward()
        return loss

    loss = step().item()
    first = {
        "loss": loss,
        "gradients": [
            each.grad.float().norm().item() for each in model.parameters() if each.grad is not None
        ],
        "configs": configs_used(launched.values()),
        "scans": list(configs_used(each for each in launched.values() if "_triton_helper_fn" in each.fn.src)),
        "timings": sum(name.startswith("triton_red_") for name in timed),
        "has_tunebase": "tunebase" in sys.modules,
    }
    print(json.dumps(first), flush=True)
    if sys.stdin.readline():
        print(json.dumps(gpu_times_ms(step)), flush=True)


if __name__ == "__main__":
    main()
