"""The mass network: a feature pyramid over one of timm's ImageNet classifiers."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from cad.training.networks import convolution


def resnet(pretrained: bool = True) -> nn.Module:
    """Return ResNet-18 less its last block, giving features at strides of 8, 16 and 32 pixels."""
    backbone = timm.create_model("resnet18.a1_in1k", pretrained, features_only=True, out_indices=(2, 3, 4))
    del backbone.layer4[1]
    # The published kernels are ten times the size of new ones, and would hardly move at one learning rate.
    # Batch normalisation undoes the scaling.
    for kernel in (each for each in backbone.parameters() if each.ndim == 4):
        kernel.data /= 4
    return backbone


def convnext(pretrained: bool = True) -> nn.Module:
    """Return ConvNeXt-Atto, giving features at strides of 8, 16 and 32 pixels."""
    return timm.create_model(
        "convnext_atto.d2_in1k", pretrained, features_only=True, out_indices=(1, 2, 3), drop_path_rate=0.1
    )


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


class MassNetwork(nn.Module):
    """Gives a logit and a radius for each cell of a film."""

    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        # Brightness and contrast are both grey pictures; depth starts with no say.
        first = next(backbone.parameters())
        first.data = first.data.sum(dim=1, keepdim=True) * torch.tensor([0.6, 0.8, 0.0]).view(1, 3, 1, 1)
        self.backbone = backbone
        self.from8, self.from16, self.from32 = (
            convolution(inputs, outputs, 1)
            for inputs, outputs in zip(backbone.feature_info.channels(), (64, 128, 128), strict=True)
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
