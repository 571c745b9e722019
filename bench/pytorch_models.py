"""The models of `train` and `infer` as gpubench runs them (no dropout), so that torchvision is not needed."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def conv_norm(channels: int, filters: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> list[nn.Module]:
    convolution = nn.Conv2d(channels, filters, kernel, stride, kernel // 2, groups=groups, bias=False)
    return [convolution, nn.BatchNorm2d(filters)]


class Residual(nn.Module):
    def __init__(self, body: list[nn.Module], shortcut: list[nn.Module]) -> None:
        super().__init__()
        self.body = nn.Sequential(*body)
        self.shortcut = nn.Sequential(*shortcut)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.body(x)
        y += self.shortcut(x)
        return y


def classifier(features: list[nn.Module], channels: int, classes: int) -> nn.Module:
    return nn.Sequential(*features, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes))


def resnet50(classes: int) -> nn.Module:
    relu = nn.ReLU(inplace=True)
    layers = [*conv_norm(3, 64, 7, 2), relu, nn.MaxPool2d(3, 2, 1)]
    channels = 64
    for width, blocks, first_stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
        for block in range(blocks):
            stride = first_stride if block == 0 else 1
            body = [*conv_norm(channels, width), relu, *conv_norm(width, width, 3, stride), relu]
            body += conv_norm(width, 4 * width)
            layers += [Residual(body, conv_norm(channels, 4 * width, 1, stride) if block == 0 else []), relu]
            channels = 4 * width
    return classifier(layers, channels, classes)


def mobilenet_v2(classes: int) -> nn.Module:
    relu6 = nn.ReLU6(inplace=True)
    layers = [*conv_norm(3, 32, 3, 2), relu6]
    channels = 32
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
    for expansion, filters, blocks, first_stride in stages:
        for block in range(blocks):
            hidden = expansion * channels
            body = [*conv_norm(channels, hidden), relu6] if expansion > 1 else []
            body += [*conv_norm(hidden, hidden, 3, first_stride if block == 0 else 1, hidden), relu6]
            body += conv_norm(hidden, filters)
            layers += body if block == 0 else [Residual(body, [])]
            channels = filters
    return classifier([*layers, *conv_norm(channels, 1280), relu6], 1280, classes)


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width, eps=1e-6), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        y = self.norm(x)
        x = x + self.attention(y, y, y, need_weights=False)[0]  # Without the weights it takes a fused kernel.
        out: Tensor = x + self.mlp(x)
        return out


class VitB16(nn.Module):
    def __init__(self, image: int, classes: int) -> None:
        super().__init__()
        width, patch = 768, 16
        self.patches = nn.Conv2d(3, width, patch, patch)
        self.class_token = nn.Parameter(torch.randn(1, 1, width) * 0.02)
        self.positions = nn.Parameter(torch.randn(1, (image // patch) ** 2 + 1, width) * 0.02)
        self.layers = nn.Sequential(*(EncoderLayer(width, heads=12) for _ in range(12)))
        self.head = nn.Sequential(nn.LayerNorm(width, eps=1e-6), nn.Linear(width, classes))

    def forward(self, images: Tensor) -> Tensor:
        x = self.patches(images).flatten(2).transpose(1, 2)
        x = torch.cat([self.class_token.expand(len(x), -1, -1), x], dim=1) + self.positions
        logits: Tensor = self.head(self.layers(x)[:, 0])
        return logits


class Vae(nn.Module):
    PIXELS, HIDDEN, LATENTS = 784, 200, 100

    def __init__(self) -> None:
        super().__init__()
        self.encoder = self.two_layers(self.PIXELS)
        self.mean, self.log_variance = nn.Linear(self.HIDDEN, self.LATENTS), nn.Linear(self.HIDDEN, self.LATENTS)
        self.decoder = self.two_layers(self.LATENTS).append(nn.Linear(self.HIDDEN, self.PIXELS))

    def two_layers(self, inputs: int) -> nn.Sequential:
        relu = nn.ReLU(inplace=True)
        return nn.Sequential(nn.Linear(inputs, self.HIDDEN), relu, nn.Linear(self.HIDDEN, self.HIDDEN), relu)

    def forward(self, pixels: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        encoded = self.encoder(pixels)
        mean, log_variance = self.mean(encoded), self.log_variance(encoded)
        return self.decoder(mean + torch.exp(log_variance / 2) * noise), mean, log_variance


def evidence_loss(pixels: Tensor, logits: Tensor, mean: Tensor, log_variance: Tensor) -> Tensor:
    divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum() / 2
    return (functional.binary_cross_entropy_with_logits(logits, pixels, reduction="sum") + divergence) / len(pixels)


CNNS = {"resnet50": resnet50, "mobilenet_v2": mobilenet_v2}
