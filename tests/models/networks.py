"""Run with the Python that has PyTorch. Makes networks for test_networks.py, and PyTorch's own answers from them."""

import argparse
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

sys.path.insert(0, str(Path(__file__).parents[2] / "scripts"))
import train_network  # noqa: E402


class ChannelsLast(nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, images):
        return self.network(images.permute(0, 3, 1, 2)).softmax(1).permute(0, 2, 3, 1)


def foreign(folder):
    """Networks with no metadata, and what they make of the whole image at once."""
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.Tanh(), nn.Conv2d(8, 3, 3, padding=1))
    image = torch.from_numpy(np.load(folder / "image.npy"))[None]
    np.save(folder / "expected.npy", network(image).softmax(1)[0].detach().numpy())
    free = {"input_names": ["x"], "dynamic_axes": {"x": {0: "n", 2: "h", 3: "w"}}}
    torch.onnx.export(network, (image,), folder / "free.onnx", dynamo=False, **free)
    torch.onnx.export(ChannelsLast(network), (torch.zeros(1, 64, 64, 3),), folder / "last.onnx", dynamo=False)


def published(chips_path, network_path):
    """One step of training with the default backbone, and the probability of the second class for every chip."""
    torch.manual_seed(0)
    chips = train_network.Chips(chips_path, None)
    backbone = train_network.BACKBONES["outlines" if chips.by_pixel else "types"]
    untrained = train_network.make_network(chips, backbone, False)
    before = sum(float(weights.detach().abs().sum()) for weights in untrained.parameters())
    network = train_network.train(untrained, chips, argparse.Namespace(seed=0, rate=1e-4, steps=1, batch=2))
    assert before != sum(float(weights.detach().abs().sum()) for weights in network.parameters())
    train_network.export(network, chips, network_path)
    with torch.no_grad():
        answers = network(chips.batch(np.arange(min(len(chips.facts), 9)), torch.device("cpu"))[0]).sigmoid()
    np.save(network_path.with_suffix(".npy"), answers.numpy()[:, 0])


globals()[sys.argv[1]](*map(Path, sys.argv[2:]))
