"""Trains in the way named on the command line, and prints nothing. The loss is NaN once the file "poison" exists."""

import os
import sys
import time

import torch

torch.manual_seed(0)
ROWS = torch.randn(64, 8)
model = torch.nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), 0.001)


def next_loss():
    time.sleep(0.01)
    return model(ROWS).square().mean() * (float("nan") if os.path.exists("poison") else 1)


def plain():
    while True:
        optimizer.zero_grad()
        next_loss().backward()
        optimizer.step()


def scaled():
    """The scale grows until the scaled loss is infinite, and then stays about there."""
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**90, growth_interval=1)
    while True:
        optimizer.zero_grad()
        scaler.scale(next_loss() + 1000).backward()
        scaler.step(optimizer)
        scaler.update()


def compiled():
    @torch.compile(backend="aot_eager")
    def update(loss):
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    while True:
        update(next_loss())


def summary_writer():
    from torch.utils.tensorboard import SummaryWriter

    writer = SummaryWriter("board", max_queue=10**6, flush_secs=10**6)
    for step in range(1, 10**6):
        writer.add_scalar("train/loss", next_loss(), step)


def keras():
    os.environ["KERAS_BACKEND"] = "torch"
    import keras

    def loss(wanted, got):
        return (wanted - got).square().mean() + 0 * next_loss().detach()

    network = keras.Sequential([keras.Input([8]), keras.layers.Dense(1)])
    network.compile("sgd", loss)
    network.fit(ROWS.numpy(), ROWS.sum(1).numpy(), batch_size=8, epochs=10**6, verbose=0)


globals()[sys.argv[1]]()
