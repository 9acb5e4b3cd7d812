"""ImageNet classifiers that the mass networks start from. Layers have the names that their weights use."""

from abc import abstractmethod
from typing import ClassVar, Self

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional


def convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Backbone(nn.Module):
    """Gives features at strides of 8, 16 and 32 pixels."""

    published: ClassVar[str]
    first_layer: ClassVar[str]
    widths: ClassVar[tuple[int, int, int]]
    learning_rate: ClassVar[float]

    @abstractmethod
    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]: ...

    def start_from_imagenet(self) -> Self:
        weights = load_file(hf_hub_download(self.published, "model.safetensors"))
        # Brightness and contrast are both grey pictures; depth starts with no say.
        grey = weights[self.first_layer].sum(dim=1, keepdim=True)
        weights[self.first_layer] = grey * torch.tensor([0.6, 0.8, 0.0]).view(1, 3, 1, 1)
        self.load_state_dict(
            {name: self._adopt(weights[name], own) for name, own in self.state_dict().items()}
        )
        return self

    @abstractmethod
    def _adopt(self, published: Tensor, own: Tensor) -> Tensor: ...


class Residual(nn.Module):
    """ResNet's basic block."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = convolution(inputs, outputs, 1, 2)[:2] if stride == 2 else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        return (change + self.downsample(features)).relu_()


class ResNet(Backbone):
    """ResNet-18, less its last block."""

    published = "timm/resnet18.a1_in1k"
    first_layer = "conv1.weight"
    widths = (128, 256, 512)
    learning_rate = 8e-4

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(Residual(64, 64), Residual(64, 64))
        self.layer2 = nn.Sequential(Residual(64, 128), Residual(128, 128))
        self.layer3 = nn.Sequential(Residual(128, 256), Residual(256, 256))
        self.layer4 = nn.Sequential(Residual(256, 512))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        stem = functional.max_pool2d(self.bn1(self.conv1(image)), 3, 2, 1).relu()
        stride8 = self.layer2(self.layer1(stem))
        stride16 = self.layer3(stride8)
        return stride8, stride16, self.layer4(stride16)

    def _adopt(self, published: Tensor, own: Tensor) -> Tensor:
        # These kernels are ten times the size of new ones, and would hardly move at one learning rate.
        # Batch normalisation undoes the scaling.
        return published / 4 if published.ndim == 4 else published


class _ChannelNorm(nn.LayerNorm):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class _ConvNextBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv_dw = nn.Conv2d(width, width, 7, 1, 3, groups=width)
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.mlp = nn.ModuleDict({"fc1": nn.Linear(width, 4 * width), "fc2": nn.Linear(4 * width, width)})
        self.gamma = nn.Parameter(torch.ones(width))

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):  # its gradient is slower in bfloat16
            mixed = self.norm(self.conv_dw(features.float()).permute(0, 2, 3, 1))
        change = self.mlp["fc2"](functional.gelu(self.mlp["fc1"](mixed))) * self.gamma
        if self.training:  # a tenth of the images skip the block
            change = change * functional.dropout(torch.ones(len(change), 1, 1, 1), 0.1)
        return features + change.permute(0, 3, 1, 2)


class _ConvNextStage(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, depth: int) -> None:
        super().__init__()
        if inputs != outputs:
            self.downsample = nn.Sequential(_ChannelNorm(inputs, eps=1e-6), nn.Conv2d(inputs, outputs, 2, 2))
        self.blocks = nn.Sequential(*(_ConvNextBlock(outputs) for _ in range(depth)))


class ConvNext(Backbone):
    """The smallest ConvNeXt, Atto."""

    published = "timm/convnext_atto.d2_in1k"
    first_layer = "stem.0.weight"
    widths = (80, 160, 320)
    learning_rate = 6e-4

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 40, 4, 4), _ChannelNorm(40, eps=1e-6))
        shapes = ((40, 40, 2), (40, 80, 2), (80, 160, 6), (160, 320, 2))
        self.stages = nn.Sequential(*(_ConvNextStage(*shape) for shape in shapes))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        stride8 = self.stages[1](self.stages[0](self.stem(image)))
        stride16 = self.stages[2](stride8)
        return stride8, stride16, self.stages[3](stride16)

    def _adopt(self, published: Tensor, own: Tensor) -> Tensor:
        return published.reshape(own.shape)  # its 1 x 1 convolutions are linear layers here
