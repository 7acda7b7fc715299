"""count_ops against counts worked out by hand, PyTorch's counter and NeuroBench."""

import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from counted_models import IntegrateAndFire, Wrapped, convolutional_network, each_neuron, over_time, spikes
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


def linear(rows):
    layer = nn.Linear(len(rows[0]), len(rows), bias=False)
    layer.weight.data = torch.tensor(rows)
    return layer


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
