"""Models for the tests of count_ops."""

import pytest
import snntorch
import snntorch.utils
import torch
from spikingjelly.activation_based import neuron as jelly_neuron
from torch import nn


class IntegrateAndFire(nn.Module):
    def __init__(self):
        super().__init__()
        self.potential = None

    def forward(self, current):
        if self.potential is None:
            self.potential = torch.zeros_like(current)
        self.potential += current
        spikes = (self.potential >= 1).float()
        self.potential *= 1 - spikes
        return spikes


class Wrapped(nn.Module):
    """A model made of a function and its attributes."""

    def __init__(self, function, **attributes):
        super().__init__()
        self.function = function
        for name, value in attributes.items():
            setattr(self, name, value)

    def forward(self, *args, **kwargs):
        return self.function(self, *args, **kwargs)


def over_time(*layers):
    """Takes (batch, time, ...), as NeuroBench does."""
    return Wrapped(lambda self, x: torch.stack([self.net(step) for step in x.unbind(1)], 1), net=nn.Sequential(*layers))


def spikes(*shape):
    return (torch.rand(shape) < 0.3).float()


NEURONS = {
    "plain": IntegrateAndFire,
    "SpikingJelly IF": jelly_neuron.IFNode,
    "SpikingJelly LIF": lambda: jelly_neuron.LIFNode(v_threshold=0.3),
    "snnTorch Leaky": lambda: snntorch.Leaky(beta=0.9, init_hidden=True),
    "snnTorch Synaptic": lambda: snntorch.Synaptic(alpha=0.5, beta=0.9, init_hidden=True),
}
each_neuron = pytest.mark.parametrize("neuron", NEURONS.values(), ids=NEURONS)


def convolutional_network(neuron):
    model = over_time(
        *(nn.Conv2d(2, 8, 3, padding=1), neuron(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 8, 3, stride=2, padding=1, groups=2), neuron()),
        *(nn.Flatten(), nn.Linear(72, 10)),
    )
    model.net[3].weight.data[:, :, 0, 1] = 0
    return model
