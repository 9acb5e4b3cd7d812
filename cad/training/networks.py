"""The networks' layers."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

IMAGENET_WEIGHTS = "timm/resnet18.a1_in1k"


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


class _Residual(nn.Module):
    """ResNet's basic block, with the names that its published weights use."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = _convolution(inputs, outputs, 1, 2)[:2] if stride == 2 else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        return (change + self.downsample(features)).relu_()


class MassNetwork(nn.Module):
    """ResNet-18 less its last block, under a feature pyramid. Gives a logit and a radius for each cell."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(_Residual(64, 64), _Residual(64, 64))
        self.layer2 = nn.Sequential(_Residual(64, 128), _Residual(128, 128))
        self.layer3 = nn.Sequential(_Residual(128, 256), _Residual(256, 256))
        self.layer4 = nn.Sequential(_Residual(256, 512))
        self.from4 = _convolution(512, 128, 1)
        self.from3 = _convolution(256, 128, 1)
        self.from2 = _convolution(128, 64, 1)
        self.merge3 = _convolution(128, 64)
        self.merge2 = _convolution(64, 64)
        self.dropout = nn.Dropout2d(0.1)
        self.head = nn.Conv2d(64, 2, 1)
        nn.init.normal_(self.head.weight, std=0.01)
        self.head.bias.data = torch.tensor([-4.0, 0.0])  # few cells are masses

    def forward(self, image: Tensor) -> tuple[Tensor]:
        stem = functional.max_pool2d(self.bn1(self.conv1(image)), 3, 2, 1).relu()
        stride8 = self.layer2(self.layer1(stem))
        stride16 = self.layer3(stride8)
        wide = self.from3(self.dropout(stride16)) + _doubled(self.from4(self.dropout(self.layer4(stride16))))
        return (self.head(self.merge2(self.from2(stride8) + _doubled(self.merge3(wide)))),)

    def start_from_imagenet(self) -> "MassNetwork":
        weights = load_file(hf_hub_download(IMAGENET_WEIGHTS, "model.safetensors"))
        # Brightness and contrast are both grey pictures; depth starts with no say.
        grey = weights["conv1.weight"].sum(dim=1, keepdim=True)
        weights["conv1.weight"] = grey * torch.tensor([0.6, 0.8, 0.0]).view(1, 3, 1, 1)
        # These kernels are ten times the size of new ones, and would hardly move at one learning rate.
        # Batch normalisation undoes the scaling.
        weights = {name: value / 4 if value.ndim == 4 else value for name, value in weights.items()}
        self.load_state_dict(weights, strict=False)
        return self


class ClusterNetwork(nn.Module):
    """Gives two maps of logits: single calcifications, and the clusters that it sees over about 13 mm."""

    def __init__(self) -> None:
        super().__init__()
        stem = nn.Sequential(nn.Conv2d(1, 24, 6, 2, 2, bias=False), nn.BatchNorm2d(24), nn.ReLU(inplace=True))
        self.fine = nn.Sequential(stem, _convolution(24, 32))
        self.specks = nn.Conv2d(32, 1, 1)
        self.wide = nn.Sequential(
            _convolution(32, 48, stride=2),
            _convolution(48, 48),
            _Residual(48, 64),
            _Residual(64, 96),
            nn.Dropout2d(0.1),
            _convolution(96, 96),
        )
        self.clusters = nn.Conv2d(96, 1, 1)
        for head in (self.specks, self.clusters):
            head.bias.data = torch.tensor([-5.0])

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.fine(image)
        return self.specks(fine), self.clusters(self.wide(fine))
