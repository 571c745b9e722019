"""The cases that are timed in both gpubench and PyTorch, and the ratios that gpubench aims for."""

from dataclasses import dataclass, replace

from harness import Params

# Every distinct convolution of ResNet-50 at 224 pixels: channels, filters, input size, kernel, stride.
RESNET50_LAYERS = [
    (3, 64, 224, 7, 2),
    (64, 64, 56, 1, 1), (64, 64, 56, 3, 1), (64, 256, 56, 1, 1), (256, 64, 56, 1, 1),
    (256, 128, 56, 1, 1), (128, 128, 56, 3, 2), (256, 512, 56, 1, 2),
    (128, 512, 28, 1, 1), (512, 128, 28, 1, 1), (128, 128, 28, 3, 1),
    (512, 256, 28, 1, 1), (256, 256, 28, 3, 2), (512, 1024, 28, 1, 2),
    (256, 1024, 14, 1, 1), (1024, 256, 14, 1, 1), (256, 256, 14, 3, 1),
    (1024, 512, 14, 1, 1), (512, 512, 14, 3, 2), (1024, 2048, 14, 1, 2),
    (512, 2048, 7, 1, 1), (2048, 512, 7, 1, 1), (512, 512, 7, 3, 1),
]  # fmt: skip


@dataclass(frozen=True)
class Case:
    name: str
    params: Params  # An entry of a gpubench suite, which the PyTorch side reads too.
    target: float | None = None
    compare_memory: bool = False


# Cases that share one process on each side.
Batch = list[Case]


@dataclass(frozen=True)
class Settings:
    gpu: bool
    quick: bool
    dtype: str

    @property
    def batch(self) -> int:
        return 256 if self.gpu else 2 if self.quick else 8

    def gpu_target(self, ratio: float) -> float | None:
        return ratio if self.gpu else None


def gemm(settings: Settings) -> list[Batch]:
    def case(dtype: str, size: int, target: float) -> Case:
        return Case(f"gemm {size} {dtype}", {"workload": "gemm", "size": size, "dtype": dtype, "max_time": 1}, target)

    if not settings.gpu:
        return [[case("fp32", size, 0.95) for size in ([512] if settings.quick else [1024, 2048])]]
    sizes = {"fp64": 4096, "fp32": 8192, "tf32": 8192, "fp16": 8192, "bf16": 8192, "fp8": 8192, "int8": 8192}
    return [[case(dtype, size, 0.98) for dtype, size in sizes.items()]]


def conv(settings: Settings) -> list[Batch]:
    layers = RESNET50_LAYERS[2 :: 4 if settings.gpu else 12] if settings.quick else RESNET50_LAYERS
    cases = [
        Case(
            f"conv {channels}->{filters} {kernel}x{kernel}/{stride} at {size} {settings.dtype} {conv_pass}",
            {"workload": "conv", "batch": settings.batch, "channels": channels, "height": size, "width": size}
            | {"filters": filters, "kernel": kernel, "stride": stride, "pad": kernel // 2, "groups": 1}
            | {"dtype": settings.dtype, "pass": conv_pass, "max_time": 0.15},
            settings.gpu_target(0.98),
        )
        for channels, filters, size, kernel, stride in layers
        for conv_pass in ("forward", "data", "filter")
        if (channels, conv_pass) != (3, "data")  # Training never needs the gradient of the images.
    ]
    return [cases[first : first + 24] for first in range(0, len(cases), 24)]


def buffer_bytes(settings: Settings) -> int:
    return 1 << 30 if settings.gpu else 1 << 28


def copy(settings: Settings) -> list[Batch]:
    params = {"workload": "bandwidth", "kind": "copy", "size": buffer_bytes(settings), "max_time": 0.5}
    return [[Case(f"copy {buffer_bytes(settings) >> 20} MiB", params, settings.gpu_target(0.98))]]


def train(settings: Settings) -> list[Batch]:
    image = 64 if settings.quick and not settings.gpu else 224

    def case(model: str, gpu_target: float) -> Case:
        return Case(
            f"train {model} {settings.batch}x{image} {settings.dtype}",
            {"workload": "train", "model": model, "batch": settings.batch, "image": image, "classes": 1000}
            | {"dtype": settings.dtype, "max_time": 1 if settings.quick else 3},
            target=gpu_target if settings.gpu else 1.0,
            compare_memory=True,
        )

    return [[case("resnet50", 1.25)], [case("mobilenet_v2", 1.5)]]


def infer(settings: Settings) -> list[Batch]:
    return [
        [
            Case(each.name.replace("train", "infer"), each.params | {"workload": "infer"}, 1.0)
            for (each,) in train(settings)
        ]
    ]


def vit(settings: Settings) -> list[Batch]:
    batch, image = 64 if settings.gpu else settings.batch, 64 if settings.quick and not settings.gpu else 224
    params = {"model": "vit_b_16", "batch": batch, "image": image, "classes": 1000, "dtype": settings.dtype}
    params["max_time"] = 1 if settings.quick else 3
    target = 1.1 if settings.gpu else 1.0
    return [
        [Case(f"{workload} vit_b_16 {batch}x{image} {settings.dtype}", params | {"workload": workload}, target)]
        for workload in ("train", "infer")
    ]


def vae(settings: Settings) -> list[Batch]:
    """In fp32 on every device: autocast would only give PyTorch more to launch."""
    params = {"model": "vae", "batch": 64, "dtype": "fp32", "max_time": 1}
    return [[Case(f"{each} vae 64 fp32", params | {"workload": each}, 2.0) for each in ("train", "infer")]]


def whisper(settings: Settings) -> list[Batch]:
    generate = 16 if settings.quick else 128
    params = {"workload": "whisper", "dtype": settings.dtype, "prompt": 4, "generate": generate, "max_time": 1}
    return [
        [Case(f"whisper {model} {generate} tokens {settings.dtype} / transformers", params | {"model": model}, 1.5)]
        for model in (["tiny", "large-v3"] if settings.gpu else ["tiny"])
    ]


def compiled(settings: Settings) -> list[Batch]:
    """Each has a process of its own, as compiling takes much of one's time limit."""
    resnet50, mobilenet_v2 = infer(settings)[0]
    chosen = [train(settings)[0][0], resnet50]
    if not settings.quick:
        chosen += [mobilenet_v2, vit(settings)[1][0]]
    return [[replace(each, name=f"{each.name} / torch.compile", target=settings.gpu_target(1.0))] for each in chosen]


def decode(settings: Settings) -> Batch:
    """The first case measures read bandwidth, and the others' targets are shares of it."""

    def case(model: str, weights: str, target: float | None) -> Case:
        params = {"workload": "llm", "model": model, "dtype": "fp16", "weights": weights, "phase": "decode"}
        length = {"prompt": 1, "generate": 16 if settings.quick else 128, "max_time": 1}
        return Case(f"decode {model} {weights} / read bandwidth", params | length, target)

    read = Case("read", {"workload": "bandwidth", "kind": "read", "size": buffer_bytes(settings), "max_time": 0.5})
    wide, narrow = ("llama3-8b", "llama2-7b") if settings.gpu else ("smollm2-135m", "smollm2-135m")
    return [read, case(wide, "fp16", settings.gpu_target(0.8)), case(narrow, "q4_0", None)]


AGAINST_PYTORCH = {
    "gemm": gemm,
    "conv": conv,
    "copy": copy,
    "train": train,
    "infer": infer,
    "vit": vit,
    "vae": vae,
    "whisper": whisper,
}
