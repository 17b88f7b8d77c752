"""What Inductor itself says that it timed, from its debug log and its feedback savers."""

import logging

from torch._inductor import select_algorithm
from torch._inductor.runtime import triton_heuristics

kernels = []
choices = []


class Listener(logging.Handler):
    def emit(self, record):
        if str(record.msg).startswith(("%s: %f, nreg", "COORDESC: ")):
            config, latency, registers, spills, shared = record.args
            kernels.append([str(config), latency, registers, spills, shared])


def listen():
    triton_heuristics.log.addHandler(Listener())
    triton_heuristics.log.setLevel(logging.DEBUG)
    triton_heuristics.log.propagate = False
    select_algorithm.add_feedback_saver(
        lambda timings, op, *_: choices.extend([op, choice.name, ms] for choice, ms in timings.items())
    )
