"""Quantized depthwise 5x5 convolutions over images that are one pixel wide."""
import sys

import torch

width = 16 if "--wide" in sys.argv else 1
for channels in range(8, 136, 8):
    layer = torch.nn.quantized.Conv2d(channels, channels, 5, stride=2, padding=2, groups=channels)
    for height in range(5, 15):
        image = torch.quantize_per_tensor(torch.ones(1, channels, height, width), 0.5, 0, torch.quint8)
        layer(image)
