"""Times gpubench's cases in PyTorch. compare.py starts it with a JSON request, and reads a JSON line per case."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from harness import Params
from pytorch_models import CNNS, Vae, VitB16, evidence_loss

Step = Callable[[], object]

STORAGE = {
    "fp64": torch.float64,
    "fp32": torch.float32,
    "tf32": torch.float32,
    "fp16": torch.float16,
    "bf16": torch.bfloat16,
    "fp8": torch.float8_e4m3fn,
    "int8": torch.int8,
}


def uniform(shape: tuple[int, ...], dtype: str, device: torch.device) -> torch.Tensor:
    """Spread as gpubench's inputs are, since the data decides how much power a card draws."""
    limit = 127 if dtype == "int8" else 1
    values = torch.empty(shape, device=device).uniform_(-limit, limit).to(STORAGE[dtype])
    return values.contiguous(memory_format=torch.channels_last) if len(shape) == 4 else values


def gemm(case: Params, device: torch.device) -> Step:
    shape, dtype = (case["size"], case["size"]), case["dtype"]
    a, b = uniform(shape, dtype, device), uniform(shape, dtype, device).t()
    if dtype == "int8":
        return lambda: torch._int_mm(a, b)
    if dtype == "fp8":
        one = torch.ones((), device=device)
        return lambda: torch._scaled_mm(a, b, scale_a=one, scale_b=one, out_dtype=torch.bfloat16)
    out = torch.empty_like(a)
    return lambda: torch.mm(a, b, out=out)


def conv(case: Params, device: torch.device) -> Step:
    x = uniform((case["batch"], case["channels"], case["height"], case["width"]), case["dtype"], device)
    w = uniform((case["filters"], case["channels"], case["kernel"], case["kernel"]), case["dtype"], device)
    geometry = ([case["stride"]] * 2, [case["pad"]] * 2, [1, 1], False, [0, 0], 1)
    if case["pass"] == "forward":
        return lambda: torch.ops.aten.convolution(x, w, None, *geometry)
    dy = torch.ops.aten.convolution(x, w, None, *geometry).uniform_(-1, 1)
    wanted = [case["pass"] == "data", case["pass"] == "filter", False]
    return lambda: torch.ops.aten.convolution_backward(dy, x, w, None, *geometry, wanted)


def bandwidth(case: Params, device: torch.device) -> Step:
    source = uniform((case["size"] // 4,), "fp32", device)
    target = torch.empty_like(source)
    return lambda: target.copy_(source)


@dataclass(frozen=True)
class Network:
    model: torch.nn.Module
    inputs: list[torch.Tensor]
    loss: Callable[[Any], torch.Tensor]  # Of the model's output.


def network(case: Params, device: torch.device) -> Network:
    batch = case["batch"]
    if case["model"] == "vae":
        pixels = (uniform((batch, Vae.PIXELS), "fp32", device) > 0).float()
        noise = uniform((batch, Vae.LATENTS), "fp32", device)
        return Network(Vae().to(device), [pixels, noise], lambda output: evidence_loss(pixels, *output))
    image, classes = case["image"], case["classes"]
    model = VitB16(image, classes) if case["model"] == "vit_b_16" else CNNS[case["model"]](classes)
    labels = torch.randint(classes, (batch,), device=device)
    return Network(
        model.to(device, memory_format=torch.channels_last),
        [uniform((batch, 3, image, image), "fp32", device)],
        lambda logits: torch.nn.functional.cross_entropy(logits, labels),
    )


def train(case: Params, device: torch.device) -> Step:
    """fp16 goes without a loss scaler, which can only make PyTorch faster."""
    net = network(case, device)
    forward = torch.compile(net.model) if case["compile"] else net.model
    optimizer = torch.optim.SGD(net.model.parameters(), lr=1e-3, momentum=0.9, weight_decay=1e-4)
    dtype = STORAGE[case["dtype"]]

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            loss = net.loss(forward(*net.inputs))
        torch.autograd.backward(loss)
        optimizer.step()

    return step


def infer(case: Params, device: torch.device) -> Step:
    """The weights are stored in the case's type, as gpubench's are. Freezing them lets the compiler fold batch norm."""
    net, dtype = network(case, device), STORAGE[case["dtype"]]
    model, inputs = net.model.to(dtype).eval(), [each.to(dtype) for each in net.inputs]
    forward = torch.compile(model, options={"freezing": True}) if case["compile"] else model

    def step() -> None:
        with torch.inference_mode():
            forward(*inputs)

    return step


def whisper(case: Params, device: torch.device) -> Step:
    from transformers_whisper import mel_shape, random_model, transcribe  # No other case needs transformers.

    model = random_model(case["model"], STORAGE[case["dtype"]], device)
    mel = uniform(mel_shape(model), case["dtype"], device)
    prompt = torch.randint(model.config.vocab_size, (1, case["prompt"]), device=device)
    return lambda: transcribe(model, mel, prompt, case["generate"])


WORKLOADS = {"gemm": gemm, "conv": conv, "bandwidth": bandwidth, "train": train, "infer": infer, "whisper": whisper}


def seconds_per_step(step: Step, repeats: int, device: torch.device) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        step()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return (time.perf_counter() - start) / repeats


def median_seconds(step: Step, duration: float, device: torch.device) -> float:
    """Samples are long enough to hide the wait at their end."""
    seconds_per_step(step, 2, device)  # Chooses algorithms, compiles and allocates.
    shortest_sample = 0.2 if duration > 1 else 0.025
    repeats = max(1, round(shortest_sample / seconds_per_step(step, 2, device)))
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)  # Trying algorithms takes workspace that a step does not.
        warm = time.perf_counter() + 0.25
        while time.perf_counter() < warm:
            seconds_per_step(step, repeats, device)
    samples: list[float] = []
    while len(samples) < 3 or sum(samples) * repeats < duration:
        samples.append(seconds_per_step(step, repeats, device))
    return statistics.median(samples)


def measure(case: Params, device: torch.device) -> Params:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = case.get("dtype") == "tf32"
    try:
        seconds = median_seconds(WORKLOADS[case["workload"]](case, device), case["max_time"], device)
    except torch.OutOfMemoryError:
        return {"reason": "out of memory", "skipped": True}
    except ModuleNotFoundError as error:
        return {"reason": f"{error.name} is not installed", "skipped": True}
    except RuntimeError as error:
        return {"reason": str(error).partition("\n")[0]}
    memory_bytes = torch.cuda.max_memory_allocated(device) if device.type == "cuda" else None
    return {"seconds": seconds, "memory_bytes": memory_bytes}


def main() -> None:
    request = json.loads(sys.argv[1])
    device = torch.device(request["device"])
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    else:
        torch.set_num_threads(request["threads"])
    for case in request["cases"]:
        print(json.dumps(measure(case, device)), flush=True)


if __name__ == "__main__":
    main()
