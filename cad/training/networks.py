"""The networks' layers."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cad.training.backbones import Backbone, Residual, convolution


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


class MassNetwork(nn.Module):
    """A feature pyramid over a backbone. Gives a logit and a radius for each cell."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone
        self.from8, self.from16, self.from32 = (
            convolution(inputs, outputs, 1)
            for inputs, outputs in zip(backbone.widths, (64, 128, 128), strict=True)
        )
        self.merge16 = convolution(128, 64)
        self.merge8 = convolution(64, 64)
        self.dropout = nn.Dropout2d(0.1)
        self.head = nn.Conv2d(64, 2, 1)
        nn.init.normal_(self.head.weight, std=0.01)
        self.head.bias.data = torch.tensor([-4.0, 0.0])  # few cells are masses

    def forward(self, image: Tensor) -> tuple[Tensor]:
        stride8, stride16, stride32 = self.backbone(image)
        wide = self.from16(self.dropout(stride16)) + _doubled(self.from32(self.dropout(stride32)))
        return (self.head(self.merge8(self.from8(stride8) + _doubled(self.merge16(wide)))),)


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
