"""count_ops against counts worked out by hand, PyTorch's counter and NeuroBench."""

import copy
import itertools
import os
import random
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy
import pytest
import snntorch
import snntorch.utils
import torch
from neurobench.benchmarks import Benchmark
from neurobench.metrics.workload import SynapticOperations
from neurobench.models import TorchModel
from spikingjelly.activation_based import functional as jelly_functional
from spikingjelly.activation_based import layer as jelly_layer
from spikingjelly.activation_based import neuron as jelly_neuron
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset
from torch.utils.flop_counter import FlopCounterMode
from trainsitter.ops import count_ops

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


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


def linear(rows):
    layer = nn.Linear(len(rows[0]), len(rows), bias=False)
    layer.weight.data = torch.tensor(rows)
    return layer


def spikes(*shape):
    return (torch.rand(shape) < 0.3).float()


def by_name(counts):
    return {layer.name: layer for layer in counts.layers}


# Synaptic operations


def test_a_tiny_network_matches_the_count_worked_out_by_hand():
    # The three neurons receive 1, 0.5 and 0.125 a step: in four steps they fire 4, 2 and 0 times.
    # The first reaches two outputs, and the second only one, for its other weight is zero.
    model = over_time(
        linear([[2.0, 0.0], [0.5, 1.0], [0.0, 0.5]]), IntegrateAndFire(), linear([[0.3, 0.7, 0.2], [0.4, 0.0, 0.9]])
    )
    counts = count_ops(model, torch.tensor([0.5, 0.25]).expand(1, 4, 2))

    first, second = counts.layers
    assert first.name == "net.0"
    assert first.calls == 4
    assert first.spiking is False
    assert first.macs == 4 * 6
    assert first.synaptic_ops == 0
    assert second.macs == 0
    assert second.synaptic_ops == 4 * 2 + 2 * 1
    assert second.firing_rate == 6 / 12
    assert counts.parameters == 12
    assert counts.flops == 2 * 4 * 12
    assert counts.macs == 24
    assert counts.synaptic_ops == 10
    assert counts.energy_joules * 1e12 == pytest.approx(24 * 4.6 + 10 * 0.9)
    assert str(counts).splitlines() == [
        "Layer  Type    Calls  Parameters  FLOPs  MACs  Firing rate  Synaptic ops",
        "net.0  Linear      4           6     48    24                          0",
        "net.2  Linear      4           6     48     0        50.0%            10",
        "Total                         12     96    24                         10",
        "One forward pass over the whole input: all samples and time steps.",
        "Energy estimate: 119.4 pJ, at 4.6 pJ a MAC and 0.9 pJ an accumulate.",
    ]


def test_the_energy_of_an_operation_can_be_chosen():
    model = nn.Sequential(nn.Linear(3, 2), nn.Linear(2, 5))
    counts = count_ops(model, torch.tensor([[1.0, 0.0, 1.0]]), mac_picojoules=3, accumulate_picojoules=0.5)
    assert counts.energy_joules * 1e12 == pytest.approx(10 * 3 + 4 * 0.5)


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


@each_neuron
@pytest.mark.parametrize("spiking_input", [True, False], ids=["spike input", "graded input"])
def test_synaptic_operations_equal_neurobench(neuron, spiking_input):
    model = convolutional_network(neuron)
    inputs = spikes(4, 6, 2, 12, 12) if spiking_input else torch.rand(4, 6, 2, 12, 12)
    counts = count_ops(model, inputs)

    loader = DataLoader(TensorDataset(inputs, torch.zeros(4)), batch_size=4)
    peer = Benchmark(TorchModel(model), loader, [], [], [[], [SynapticOperations]]).run(quiet=True)
    assert counts.synaptic_ops == 4 * peer["SynapticOperations"]["Effective_ACs"]
    assert [layer.synaptic_ops > 0 for layer in counts.layers] == [spiking_input, True, True]


@each_neuron
def test_silent_neurons_cost_nothing(neuron):
    model = over_time(linear([[-1.5, -0.5]]), neuron(), nn.Flatten(), nn.Linear(1, 3))
    last = count_ops(model, torch.rand(2, 5, 2)).layers[-1]
    assert last.firing_rate == 0
    assert last.macs == 0
    assert last.synaptic_ops == 0


def test_time_folded_into_the_batch_counts_as_a_loop_does():
    net = nn.Sequential(jelly_layer.Conv2d(2, 4, 3), jelly_neuron.IFNode(), jelly_layer.Conv2d(4, 3, 3, padding=1))
    inputs = torch.rand(3, 5, 2, 8, 8)
    looped = count_ops(over_time(*net), inputs)
    jelly_functional.set_step_mode(net, "m")
    folded = count_ops(net, inputs.transpose(0, 1))
    assert folded.flops == looped.flops
    assert folded.macs == looped.macs
    assert folded.synaptic_ops == looped.synaptic_ops
    assert folded.layers[1].firing_rate == looped.layers[1].firing_rate > 0
    assert folded.layers[1].calls == 1
    assert looped.layers[1].calls == 5


CONVOLUTIONS = {
    "padded": (nn.Conv2d, 2, {"padding": 2}),
    "same": (nn.Conv1d, 1, {"padding": "same", "dilation": 2}),
    "strided groups": (nn.Conv2d, 2, {"stride": (2, 3), "padding": 1, "groups": 2}),
    "three dimensions": (nn.Conv3d, 3, {"stride": 2}),
    "transposed": (nn.ConvTranspose1d, 1, {"stride": 2, "dilation": 2}),
    "transposed groups": (nn.ConvTranspose2d, 2, {"stride": 2, "padding": 2, "output_padding": 1, "groups": 2}),
}


@pytest.mark.parametrize(("kind", "dimensions", "options"), CONVOLUTIONS.values(), ids=CONVOLUTIONS)
def test_a_convolution_costs_the_outputs_that_each_spike_reaches(kind, dimensions, options):
    layer = kind(4, 6, 3, bias=False, **options)
    layer.weight.data *= torch.rand_like(layer.weight) < 0.7
    inputs = spikes(2, 4, *[5] * dimensions)
    reached = 0
    for place in inputs.nonzero():
        alone = torch.zeros_like(inputs)
        alone[tuple(place)] = 1
        reached += int(layer(alone).count_nonzero())
    with FlopCounterMode(display=False) as pytorch:
        layer(inputs)
    counts = count_ops(layer, inputs)
    assert counts.synaptic_ops == reached
    assert counts.macs == 0
    assert counts.flops == pytorch.get_total_flops()


PRODUCTS = {
    "linear": lambda self, x: functional.linear(x, self.weight),
    "spikes on the right": lambda self, x: self.weight @ x.T,
    "einsum": lambda self, x: torch.einsum("bi,oi->bo", x, self.weight),
    "vector by vector": lambda self, x: [self.weight @ row for row in x],
    "dot products": lambda self, x: [torch.dot(row, weights) for row, weights in itertools.product(x, self.weight)],
    "signs of weights": lambda self, x: self.weight.sign() @ x.T,
    "inference mode": torch.inference_mode()(lambda self, x: functional.linear(x, self.weight)),
}


@pytest.mark.parametrize("product", PRODUCTS.values(), ids=PRODUCTS)
def test_functional_products_are_counted(product):
    model = Wrapped(product, weight=nn.Parameter(torch.randn(3, 4)))
    graded = count_ops(model, torch.rand(2, 4))
    spiking = count_ops(model, torch.tensor([[1.0, 0, 0, -1], [0, 1, 0, 0]]))
    assert graded.macs == 2 * 3 * 4
    assert graded.synaptic_ops == 0
    assert spiking.macs == 0
    assert spiking.synaptic_ops == 3 * 3
    assert spiking.layers[0].firing_rate == 3 / 8


def test_one_module_may_have_both_kinds_of_product():
    def recur(self, currents):
        fired = torch.zeros(1, 2)
        for current in currents:
            fired = (current @ self.feed + fired @ self.back > 1).float()

    model = Wrapped(recur, feed=nn.Parameter(torch.eye(2)), back=nn.Parameter(torch.full((2, 2), 0.1)))
    counts = count_ops(model, torch.tensor([1.5, 0.5]).expand(3, 1, 2))
    assert counts.macs == 3 * 4
    assert counts.synaptic_ops == 2 * 2


NOT_SPIKES = {
    "zeros": lambda: (nn.Identity(), torch.zeros(2, 8)),
    "ones": lambda: (nn.Identity(), torch.ones(2, 8)),
    "ReLU": lambda: (nn.ReLU(), torch.randn(2, 8)),
    "dead ReLU": lambda: (nn.ReLU(), -torch.rand(2, 8)),
    "ReLU with one value": lambda: (nn.ReLU(), 0.5 * torch.eye(2, 8)),
    "softmax of one masked score": lambda: (
        Wrapped(lambda _, x: (x * (x > 0))[..., None].softmax(-1)[..., 0]),
        torch.randn(2, 8),
    ),
    "averaged spikes": lambda: (nn.AvgPool1d(2), torch.eye(2, 16)),
}


@pytest.mark.parametrize("case", NOT_SPIKES.values(), ids=NOT_SPIKES)
def test_lookalikes_are_not_spikes(case):
    before, inputs = case()
    (layer,) = count_ops(nn.Sequential(before, nn.Linear(8, 3)), inputs).layers
    assert layer.spiking is False
    assert layer.macs == 2 * 8 * 3
    assert layer.synaptic_ops == 0


def test_one_graded_step_makes_a_layer_ordinary():
    counts = count_ops(over_time(nn.Linear(2, 3)), torch.tensor([[[1.0, 0], [0.5, 0], [0, 1]]]))
    assert counts.macs == 3 * 6
    assert counts.synaptic_ops == 0


def test_eval_mode_is_the_default():
    model, inputs = nn.Sequential(nn.Dropout(0.5), nn.Linear(50, 2)), spikes(4, 50)
    assert count_ops(model, inputs).synaptic_ops == 2 * inputs.sum()
    assert count_ops(model, inputs, eval_mode=False).macs == 4 * 50 * 2
    assert all(module.training for module in model.modules())


# Ordinary networks

BATCH, TOKENS, WIDTH = 2, 5, 16
ATTENTION_MACS = 2 * BATCH * TOKENS * TOKENS * WIDTH
SELF_ATTENTION_MACS = 4 * BATCH * TOKENS * WIDTH * WIDTH + ATTENTION_MACS
MISSED_BY_PYTORCH = {
    "flash attention": (
        lambda: Wrapped(lambda _, x: functional.scaled_dot_product_attention(x[None], x[None], x[None])),
        ATTENTION_MACS,
    ),
    "multi-head attention": (
        lambda: Wrapped(lambda self, x: self.heads(x, x, x), heads=nn.MultiheadAttention(WIDTH, 4, batch_first=True)),
        SELF_ATTENTION_MACS,
    ),
    "transformer": (
        lambda: nn.TransformerEncoder(nn.TransformerEncoderLayer(WIDTH, 4, 32, batch_first=True), 3),
        3 * (SELF_ATTENTION_MACS + 2 * BATCH * TOKENS * WIDTH * 32),
    ),
    "LSTM": (lambda: nn.LSTM(WIDTH, 8, bidirectional=True), 2 * BATCH * TOKENS * 4 * 8 * (WIDTH + 8)),
    "GRU": (lambda: nn.GRU(WIDTH, 8), BATCH * TOKENS * 3 * 8 * (WIDTH + 8)),
    "bilinear": (
        lambda: Wrapped(lambda self, x: self.form(x, x), form=nn.Bilinear(WIDTH, WIDTH, 3)),
        BATCH * TOKENS * 3 * (WIDTH * WIDTH + WIDTH),
    ),
}


@pytest.mark.parametrize(("build", "macs"), MISSED_BY_PYTORCH.values(), ids=MISSED_BY_PYTORCH)
def test_fused_kernels_are_counted(build, macs):
    counts = count_ops(build().eval(), torch.randn(BATCH, TOKENS, WIDTH))
    assert counts.macs == macs
    assert counts.flops == 2 * macs


def test_a_shared_parameter_counts_once_and_each_use_counts():
    model = nn.Sequential(nn.Embedding(10, 4), nn.Linear(4, 10, bias=False))
    model[1].weight = model[0].weight
    layers = count_ops(model, torch.tensor([1, 2, 3])).layers
    assert [(layer.parameters, layer.macs) for layer in layers] == [(40, 0), (0, 3 * 40)]


def test_inputs_may_be_positional_or_named():
    model, left, right = Wrapped(lambda _, left, right: left @ right), torch.rand(2, 3), torch.rand(3, 4)
    assert count_ops(model, (left, right)).macs == count_ops(model, {"right": right, "left": left}).macs == 24


def test_a_model_without_values_is_counted_as_ordinary():
    assert count_ops(nn.Linear(8, 3, device="meta"), torch.empty(2, 8, device="meta")).macs == 48


@pytest.mark.parametrize("wrap", [nn.DataParallel, lambda model: torch.compile(model, backend="eager")])
def test_wrappers_are_looked_through(wrap):
    model, inputs = nn.Sequential(nn.Linear(8, 3)), torch.rand(2, 8)
    assert count_ops(wrap(model), inputs) == count_ops(model, inputs)


def test_a_compiled_layer_is_counted_and_still_compiles_afterwards():
    graphs = []
    layer = torch.compile(nn.Linear(8, 3), backend=lambda graph, _: graphs.append(graph) or graph)
    assert count_ops(nn.Sequential(layer), torch.rand(2, 8)).macs == 48
    assert len(graphs) == 0
    layer(torch.rand(2, 8))
    assert len(graphs) == 1


def test_a_custom_kernel_is_named_as_not_counted():
    library = torch.library.Library("count_ops_test", "DEF")
    library.define("square(Tensor x) -> Tensor")
    library.impl("square", lambda x: x @ x, "CPU")
    counts = count_ops(Wrapped(lambda _, x: torch.ops.count_ops_test.square(x)), torch.rand(2, 2))
    assert str(counts).endswith("Not counted: work inside count_ops_test::square.")


# Leaving no trace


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


BAD_CALLS = {
    "a function": (lambda x: count_ops(torch.relu, x), TypeError, "must be a torch.nn.Module"),
    "a list": (lambda x: count_ops(nn.ReLU(), [x]), TypeError, r"not list.*\(inputs,\)"),
    "lazy": (lambda x: count_ops(nn.Sequential(nn.LazyLinear(2)), x), ValueError, "layer '0' is lazy"),
    "scripted": (lambda x: count_ops(torch.jit.script(nn.ReLU()), x), TypeError, "the model is TorchScript"),
    "negative energy": (lambda x: count_ops(nn.ReLU(), x, mac_picojoules=-1), ValueError, "mac_picojoules must"),
}


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize(("call", "error", "message"), BAD_CALLS.values(), ids=BAD_CALLS)
def test_bad_input_is_explained(call, error, message):
    with pytest.raises(error, match=message):
        call(torch.rand(2))


def test_the_example_compares_both_networks_by_epoch():
    options = ["--epochs", "2", "--samples", "64", "--batch-size", "16", "--hidden", "16", "--log-every", "4"]
    output = subprocess.check_output(
        [sys.executable, ROOT / "examples" / "spiking_vae.py", *options],
        env={**os.environ, "PYTHONPATH": str(ROOT / "python"), "OMP_NUM_THREADS": "1"},
        text=True,
    )
    assert re.findall(r"^epoch (\d) step (\d) loss \d\.\d+$", output, re.M) == [("1", "4"), ("2", "8")] * 2
    rows = re.findall(r"^(quantised|spiking) +\d +(\S+) +(\d+) +(\d+) +(\S+)$", output.replace(",", ""), re.M)
    assert [row[0] for row in rows] == ["quantised", "quantised", "spiking", "spiking"]
    macs_an_image = {"quantised": 2 * (256 * 16 + 16 * 32) + 32 * 32, "spiking": 256 * 16}
    for name, _, macs, synaptic_ops, microjoules in rows:
        assert int(macs) == 64 * macs_an_image[name]
        assert (int(synaptic_ops) > 0) == (name == "spiking")
        assert float(microjoules) == pytest.approx((4.6 * int(macs) + 0.9 * int(synaptic_ops)) / 1e6, abs=1e-3)
    assert float(rows[1][1]) < float(rows[0][1]) and float(rows[3][1]) < float(rows[2][1])
