"""The networks that are trained from scratch, and their layers."""

import torch
from torch import Tensor, nn


def convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    """Return a convolution with batch normalisation and ReLU."""
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Residual(nn.Module):
    """ResNet's basic block, which halves the size when it widens."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.change = nn.Sequential(
            convolution(inputs, outputs, 3, stride), convolution(outputs, outputs)[:2]
        )
        self.shortcut = convolution(inputs, outputs, 1, 2)[:2] if stride == 2 else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        return (self.change(features) + self.shortcut(features)).relu_()


class ClusterNetwork(nn.Module):
    """Gives two maps of logits: single calcifications, and the clusters that it sees over about 13 mm."""

    def __init__(self) -> None:
        super().__init__()
        stem = nn.Sequential(nn.Conv2d(1, 32, 6, 2, 2, bias=False), nn.BatchNorm2d(32), nn.ReLU(inplace=True))
        self.fine = nn.Sequential(stem, Residual(32, 32))
        self.specks = nn.Conv2d(32, 1, 1)
        self.wide = nn.Sequential(
            Residual(32, 64),
            Residual(64, 96),
            Residual(96, 128),
            nn.Dropout2d(0.1),
            convolution(128, 96),
        )
        self.clusters = nn.Conv2d(96, 1, 1)
        for head in (self.specks, self.clusters):
            head.bias.data = torch.tensor([-5.0])

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.fine(image)
        return self.specks(fine), self.clusters(self.wide(fine))


class SmallClassifier(nn.Module):
    """Gives logits for a whole small image, from the mean and the greatest of each feature."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.features = nn.Sequential(
            convolution(channels, 16, 5, 2),
            convolution(16, 32),
            convolution(32, 48, 3, 2),
            convolution(48, 48),
            convolution(48, 64, 3, 2),
            convolution(64, 96),
        )
        self.head = nn.Sequential(nn.Dropout(0.1), nn.Linear(2 * 96, classes))

    def forward(self, image: Tensor) -> tuple[Tensor]:
        features = self.features(image)
        return (self.head(torch.cat([features.mean(dim=(2, 3)), features.amax(dim=(2, 3))], dim=1)),)
