"""count_ops leaves a model, its inputs and the random generators as they were."""

import copy
import random
from types import SimpleNamespace

import numpy
import pytest
import snntorch
import snntorch.utils
import torch
from counted_models import IntegrateAndFire, Wrapped, convolutional_network, each_neuron, spikes
from spikingjelly.activation_based import functional as jelly_functional
from spikingjelly.activation_based import neuron as jelly_neuron
from torch import nn
from trainsitter.ops import count_ops


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@each_neuron
@pytest.mark.parametrize("warm", [False, True], ids=["fresh", "mid-sequence"])
def test_neurons_carry_on_as_if_never_counted(neuron, warm):
    model, inputs = convolutional_network(neuron), torch.rand(2, 3, 2, 12, 12)
    untouched = copy.deepcopy(model)
    with torch.no_grad():
        if warm:
            assert torch.equal(model(inputs), untouched(inputs))
        assert count_ops(model, inputs) == count_ops(model, inputs)
        assert torch.equal(model(inputs), untouched(inputs))


def test_a_reset_in_snntorch_spares_other_models():
    other = snntorch.Leaky(beta=0.9, init_hidden=True)
    other(torch.full((2,), 0.5))
    net = nn.Sequential(nn.Linear(2, 2), snntorch.Leaky(beta=0.9, init_hidden=True))
    count_ops(Wrapped(lambda self, x: (snntorch.utils.reset(self.net), self.net(x)), net=net), torch.rand(1, 2))
    assert other.mem.tolist() == [0.5, 0.5]


def meddle(self, inputs, fail):
    self.net(inputs.relu_() + torch.rand(4) + torch.rand(4, generator=self.generator))
    self.net[0].weight.data.clamp_(-0.01, 0.01)
    self.net[0].bias.data = torch.zeros(4)
    self.net[1].weight = nn.Parameter(torch.zeros(4))
    self.net[1].bias.requires_grad_(False)
    self.steps += 1
    self.history.append(random.random() + numpy.random.rand())
    self.nested["pair"][0].add_(1)
    self.helper.trace = inputs
    self.added = inputs
    if fail:
        raise RuntimeError("the forward pass failed")


@pytest.mark.parametrize("fail", [False, True], ids=["returns", "raises"])
@pytest.mark.parametrize("eval_mode", [False, True], ids=["as it is", "eval mode"])
def test_everything_is_put_back(eval_mode, fail):
    model = Wrapped(
        meddle,
        net=nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout().eval(), IntegrateAndFire()),
        generator=torch.Generator(),
        steps=0,
        history=[],
        nested={"pair": (torch.zeros(1), 2)},
        helper=SimpleNamespace(trace=None),
    )
    inputs = torch.randn(8, 4)

    def observe():
        tensors = [*model.parameters(), *model.buffers(), inputs, model.nested["pair"][0]]
        return (
            [(id(tensor), tensor.data_ptr(), tensor.tolist(), tensor.requires_grad) for tensor in tensors],
            [(each.training, list(vars(each)), len(each._forward_hooks)) for each in model.modules()],
            (model.steps, list(model.history), model.helper.trace, model.net[3].potential),
            (torch.get_rng_state().tolist(), model.generator.get_state().tolist()),
            (random.getstate(), numpy.random.get_state()[1].tolist(), numpy.random.get_state()[2]),
        )

    before = observe()
    if fail:
        with pytest.raises(RuntimeError, match="the forward pass failed"):
            count_ops(model, (inputs, True), eval_mode=eval_mode)
    else:
        assert count_ops(model, (inputs, False), eval_mode=eval_mode).macs == 8 * 4 * 4
    assert observe() == before


def test_a_cache_among_the_inputs_does_not_grow():
    class Cache:
        def __init__(self):
            self.keys = []

    cache = Cache()
    model = Wrapped(lambda self, x, cache: cache.keys.append(self.key(x)), key=nn.Linear(4, 2))
    assert count_ops(model, {"x": torch.rand(1, 4), "cache": cache}).macs == 8
    assert cache.keys == []


def test_counting_between_forward_and_backward_changes_no_gradient():
    def clip_and_run(self, inputs):
        with torch.no_grad():
            self.net[3].weight.clamp_(-0.1, 0.1)
        return self.net(inputs)

    net = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), jelly_neuron.LIFNode(v_threshold=0.2), nn.Linear(4, 2))
    inputs = torch.randn(8, 4)

    def gradients(counted):
        model = Wrapped(clip_and_run, net=copy.deepcopy(net))
        for _ in range(2):
            loss = model(inputs).square().sum() + model.net[2].v.sum()
            if counted:
                count_ops(model, inputs, eval_mode=False)
            loss.backward()
            jelly_functional.reset_net(model)
        return [parameter.grad.tolist() for parameter in model.parameters()]

    assert gradients(counted=True) == gradients(counted=False)


def test_counting_under_autocast_leaves_weights_trainable():
    model, inputs = nn.Linear(4, 2), torch.rand(3, 4)
    with torch.autocast("cpu", torch.bfloat16):
        assert count_ops(model, inputs).macs == 24
        model(inputs).sum().backward()
    assert model.weight.grad.count_nonzero() == 8


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_gives_the_same_counts_and_keeps_its_generator():
    model, inputs = nn.Sequential(nn.Conv1d(4, 8, 3, padding=1), nn.Dropout(), nn.LSTM(6, 5)), spikes(2, 4, 6)
    on_cpu = count_ops(model, inputs, eval_mode=False)
    model, inputs = model.cuda(), inputs.cuda()
    before = torch.cuda.get_rng_state()
    assert count_ops(model, inputs, eval_mode=False) == on_cpu
    assert torch.equal(torch.cuda.get_rng_state(), before)
