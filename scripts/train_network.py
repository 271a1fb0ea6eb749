#!/usr/bin/env python3
"""Trains a network on the chips that `tilewood sample` wrote, and exports it as ONNX.

chips.h5 gives a network for outlines, and object_chips.h5 one for types. It needs PyTorch, timm, onnx and h5py.
"""

import argparse
import copy
import io
import json
import sys
import warnings
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import onnx
import timm
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

TRAINING, HOLDOUT, SET_ASIDE = 0, 1, 2
BACKBONES = {"outlines": "hrnet_w48", "types": "coatnet_0_rw_224"}


class Chips:
    """A file of chips, read a batch at a time. The hold-out is never read."""

    def __init__(self, path: Path, wanted: list[str] | None) -> None:
        self.file = h5py.File(path)
        if "chips" not in self.file:
            sys.exit(f"{path}: not a file of chips")
        description = json.loads(self.file.attrs["description"])
        names = [feature["name"] for feature in description["features"]]
        if unknown := [name for name in wanted or [] if name not in names]:
            sys.exit(f"{path}: has no feature {unknown[0]}; it has {', '.join(names)}")
        if "classes" not in description:
            sys.exit(f"{path}: its labels are not classes")
        self.features: list[str] = wanted or names
        self.channels = [names.index(name) for name in self.features]
        self.classes, self.background = description["classes"], description["background"]
        self.side: int = self.file["images"].shape[-1]
        self.by_pixel: bool = self.file["labels"].shape[-1] > 1
        self.facts = self.file["chips"][:]
        self.training = np.flatnonzero(self.facts["side"] == TRAINING)
        if len(self.training) < 2:
            sys.exit(f"{path}: has {len(self.training)} chips to train on; use smaller chips or more reference")
        some = self.images(self.training[:: len(self.training) // 100 + 1])
        self.mean = np.nanmean(some, (0, 2, 3), dtype="f8")
        self.deviation = np.maximum(np.nanstd(some, (0, 2, 3), dtype="f8"), 1e-6)

    def images(self, chips: NDArray[Any]) -> NDArray[Any]:
        return np.stack([self.file["images"][chip][self.channels] for chip in chips])

    def batch(self, chips: NDArray[Any], device: torch.device) -> tuple[Tensor, Tensor]:
        """Normalised as Tilewood will, with nodata at the mean."""
        images = np.nan_to_num((self.images(chips) - self.mean[:, None, None]) / self.deviation[:, None, None])
        labels = np.stack([self.file["labels"][chip] for chip in chips])
        return torch.from_numpy(images).float().to(device), torch.from_numpy(labels).to(device)

    def chances(self) -> NDArray[Any]:
        """Of each training chip being drawn: positive ones come as often as negative ones."""
        positive = self.facts["positive"][self.training]
        weights: NDArray[Any] = 1 / np.bincount(positive)[positive]
        return np.asarray(weights / weights.sum())


def convolution(inputs: int, outputs: int, size: int = 1, stride: int = 1, rate: int = 1, groups: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, size, stride, rate * (size // 2), rate, groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


def separable(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(convolution(inputs, inputs, 5, groups=inputs), convolution(inputs, outputs))


def resized(values: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(values, like.shape[-2:], mode="bilinear")


class SmallBackbone(nn.Module):
    """Four stages, the first at full resolution. It trains on two cores in minutes."""

    widths = (16, 24, 32, 48)

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            nn.Sequential(convolution(before, width, 3, 2 if number else 1), convolution(width, width, 3))
            for number, (before, width) in enumerate(zip((channels, *self.widths), self.widths, strict=False))
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        levels = [images]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        return levels[1:]


class Outliner(nn.Module):
    """Panoptic-DeepLab's semantic head: a pyramid of dilated convolutions, and a decoder that climbs the levels."""

    def __init__(self, backbone: nn.Module, widths: list[int], width: int, outputs: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.pyramid = nn.ModuleList(
            [convolution(widths[-1], width)] + [convolution(widths[-1], width, 3, rate=rate) for rate in (3, 6, 9)]
        )
        self.whole = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(widths[-1], width, 1), nn.ReLU())
        self.join = convolution(5 * width, width)
        skip = max(width // 4, 12)
        self.skips = nn.ModuleList(convolution(own, skip) for own in widths[-2::-1])
        self.fusions = nn.ModuleList(separable(width + skip, width) for _ in self.skips)
        self.head = nn.Sequential(separable(width, width), nn.Conv2d(width, outputs, 1))

    def forward(self, images: Tensor) -> Tensor:
        *levels, deepest = self.backbone(images)
        branches = [branch(deepest) for branch in self.pyramid] + [resized(self.whole(deepest), deepest)]
        values = self.join(torch.cat(branches, 1))
        for level, skip, fusion in zip(levels[::-1], self.skips, self.fusions, strict=False):
            values = fusion(torch.cat([resized(values, level), skip(level)], 1))
        return resized(self.head(values), images)


class SmallTyper(nn.Module):
    """The object lies in the middle, so that is pooled apart from the whole."""

    def __init__(self, channels: int, outputs: int) -> None:
        super().__init__()
        self.backbone, self.head = SmallBackbone(channels), nn.Linear(2 * SmallBackbone.widths[-1], outputs)

    def forward(self, images: Tensor) -> Tensor:
        values = self.backbone(images)[-1]
        margin = (images.shape[-1] // 8 - 1) // 2
        middle = values[..., margin : values.shape[-2] - margin, margin : values.shape[-1] - margin]
        logits: Tensor = self.head(torch.cat([values.mean((2, 3)), middle.mean((2, 3))], 1))
        return logits


def make_network(chips: Chips, backbone: str, pretrained: bool) -> nn.Module:
    """Two classes have one output, the logit of the second."""
    channels, outputs = len(chips.channels), len(chips.classes) if len(chips.classes) > 2 else 1
    if backbone == "small" and chips.by_pixel:
        return Outliner(SmallBackbone(channels), list(SmallBackbone.widths), 24, outputs)
    if backbone == "small":
        return SmallTyper(channels, outputs)
    if chips.by_pixel:
        body: Any = timm.create_model(
            backbone, pretrained, in_chans=channels, features_only=True, out_indices=(1, 2, 3, 4)
        )
        return Outliner(body, body.feature_info.channels(), 256, outputs)
    size: dict[str, Any] = {"img_size": chips.side} if backbone.startswith(("coat", "maxvit", "vit", "swin")) else {}
    network: nn.Module = timm.create_model(backbone, pretrained, in_chans=channels, num_classes=outputs, **size)
    return network


def loss_of(logits: Tensor, labels: Tensor, background: int) -> Tensor:
    """Cross-entropy for types. For outlines, Dice loss on every class but the background, over the labelled pixels."""
    if logits.shape[1] == 1:
        logits = torch.cat([torch.zeros_like(logits), logits], 1)
    if logits.dim() == 2:
        return functional.cross_entropy(logits, labels.flatten().long())
    classes = torch.arange(logits.shape[1], device=logits.device)
    truth = labels[:, None] == classes[:, None, None]
    mapped = logits.softmax(1) * ~labels[:, None].isnan()
    dice = (2 * (mapped * truth).sum((0, 2, 3)) + 1) / ((mapped + truth).sum((0, 2, 3)) + 1)
    loss: Tensor = 1 - dice[classes != background].mean()
    return loss


def validate(network: nn.Module, chips: Chips, batch: int, device: torch.device) -> float:
    aside = np.flatnonzero(chips.facts["side"] == SET_ASIDE)[:200]
    network.eval()
    with torch.no_grad():
        batches = (chips.batch(aside[first : first + batch], device) for first in range(0, len(aside), batch))
        losses = [float(loss_of(network(images), labels, chips.background)) for images, labels in batches]
    return float(np.mean(losses)) if losses else 0.0


def train(network: nn.Module, chips: Chips, options: argparse.Namespace) -> nn.Module:
    """Returns the state that did best on the chips that are set aside."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network.to(device)
    random, chances = np.random.default_rng(options.seed), chips.chances()
    optimiser = torch.optim.AdamW(network.parameters(), options.rate, weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, options.steps)
    best, least = network, np.inf
    for step in range(1, options.steps + 1):
        images, labels = chips.batch(random.choice(chips.training, options.batch, p=chances), device)
        if random.random() < 0.5:  # the one mirroring that keeps a morning sun in the south-east
            images, labels = images.transpose(-1, -2), labels.transpose(-1, -2)
        loss = loss_of(network.train()(images), labels, chips.background)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()
        if step % max(options.steps // 10, 1) == 0 or step == options.steps:
            aside = validate(network, chips, options.batch, device)
            print(f"step {step} of {options.steps}: loss {loss.item():.3f}, set aside {aside:.3f}", file=sys.stderr)
            if aside <= least:
                best, least = copy.deepcopy(network).cpu(), aside
    return best.cpu().eval()


def export(network: nn.Module, chips: Chips, path: Path) -> None:
    """With all that Tilewood needs to apply it, as metadata."""
    buffer: Any = io.BytesIO()
    example = torch.zeros(1, len(chips.channels), chips.side, chips.side)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(network, (example,), buffer, opset_version=17, dynamo=False)
    model = onnx.load_from_string(buffer.getvalue())
    facts = {"features": chips.features, "classes": chips.classes, "output": "logits"}
    facts |= {"mean": chips.mean.tolist(), "deviation": chips.deviation.tolist()}
    onnx.helper.set_model_props(model, {name: json.dumps(value) for name, value in facts.items()})
    onnx.save(model, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chips", type=Path, help="chips.h5 or object_chips.h5")
    parser.add_argument("network", type=Path, help="the .onnx file to write")
    parser.add_argument("--backbone", help="`small`, or any of timm's; by default HRNet-48 or CoAtNet-0")
    parser.add_argument("--pretrained", action="store_true", help="starts from timm's weights, which it downloads")
    parser.add_argument("--features", nargs="+", help="the channels to use; by default all")
    parser.add_argument("--steps", type=int, help="by default 300 for the small backbone, and otherwise 20,000")
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--rate", type=float, help="of learning; by default 0.005 for the small backbone, or 0.0003")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    small = options.backbone == "small"
    options.steps, options.rate = options.steps or (300 if small else 20_000), options.rate or (5e-3 if small else 3e-4)
    torch.manual_seed(options.seed)
    chips = Chips(options.chips, options.features)
    backbone = options.backbone or BACKBONES["outlines" if chips.by_pixel else "types"]
    export(train(make_network(chips, backbone, options.pretrained), chips, options), chips, options.network)


if __name__ == "__main__":
    main()
