"""ResNet-50 and MobileNetV2 as gpubench runs them (no dropout), so that torchvision is not needed."""

from torch import Tensor, nn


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


MODELS = {"resnet50": resnet50, "mobilenet_v2": mobilenet_v2}
