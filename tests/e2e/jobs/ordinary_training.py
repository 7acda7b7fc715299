"""Trains in each of the ways named on the command line, and writes all that it can see of itself to seen.json.

They share a process, since importing the libraries takes longer than the training.
"""

import contextlib
import hashlib
import json
import multiprocessing
import os
import random
import signal
import sys
import threading
import time
import traceback
from pathlib import Path

import numpy
import torch

STEPS = 12
ROWS = torch.randn(96, 8, generator=torch.Generator().manual_seed(0))
FORKS = multiprocessing.get_context("fork")


def digest(arrays):
    return hashlib.sha256(b"".join(array.detach().numpy().tobytes() for array in arrays)).hexdigest()


def random_state():
    others = repr((random.getstate(), numpy.random.get_state()[1].tolist(), numpy.random.get_state()[2:]))
    return digest([torch.get_rng_state()]) + hashlib.sha256(others.encode()).hexdigest()


def pause():
    """The probe samples by the clock, and would miss a loop at full speed."""
    time.sleep(0.03)


def network():
    return torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Dropout(0.1), torch.nn.Linear(16, 1))


def loss_of(net, batch):
    return ((net(batch)[:, 0] - batch.sum(1)) ** 2).mean()


def train(net, batches=None, wrap_update=lambda update: update):
    optimizer = torch.optim.Adam(net.parameters(), 0.01)
    update = wrap_update(optimizer.step)
    for batch in batches or ROWS.chunk(STEPS):
        optimizer.zero_grad()
        loss_of(net, batch).backward()
        update()
        pause()
    return {"weights": digest(net.parameters())}


def traceback_of(call):
    try:
        call()
    except Exception:
        return traceback.format_exc()
    raise AssertionError("it did not fail")


def in_forks(target, count):
    results = FORKS.SimpleQueue()

    def work(number):
        random.seed(number)  # A fork seeds it anew.
        results.put((number, target(number)))

    children = [FORKS.Process(target=work, args=(number,)) for number in range(count)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0] * count
    return sorted(results.get() for _ in children)


def plain():
    net = network()
    seen = train(net)
    torch.save(net.state_dict(), "plain.pt")
    return seen | {"file": hashlib.sha256(Path("plain.pt").read_bytes()).hexdigest()}


def ddp():
    def rank(number):
        torch.distributed.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=number, world_size=2)
        seen = train(torch.nn.parallel.DistributedDataParallel(network()), ROWS[number::2].chunk(STEPS))
        collectives = torch.distributed.group.WORLD._get_sequence_number_for_group()
        torch.distributed.destroy_process_group()
        return seen | {"collectives": collectives, "random": random_state()}

    return {"ranks": in_forks(rank, 2)}


def has_probe_thread():
    for name in Path("/proc/self/task").glob("*/comm"):
        with contextlib.suppress(OSError):
            if name.read_text() == "trainsitter\n":
                return True
    return False


def surroundings():
    handlers = [repr(signal.getsignal(number)).split(" at ")[0] for number in (signal.SIGINT, signal.SIGTERM)]
    return {"handlers": handlers, "has_probe_thread": has_probe_thread()}


class Noisy(torch.utils.data.Dataset):
    def __len__(self):
        return len(ROWS)

    def __getitem__(self, index):
        assert not has_probe_thread()
        return ROWS[index] + torch.rand(8) + random.random()


def workers():
    return train(network(), torch.utils.data.DataLoader(Noisy(), 8, shuffle=True, num_workers=2))


def forks():
    sleeper = FORKS.Process(target=time.sleep, args=(999,))
    sleeper.start()
    sleeper.terminate()
    sleeper.join()
    return {
        "idle": in_forks(lambda _: surroundings(), 1),
        "training": in_forks(lambda _: train(network()), 2),
        "terminated": sleeper.exitcode,
    }


def failed_save():
    return {
        "no folder": traceback_of(lambda: torch.save({}, "missing/state.pt")),
        "no pickle": traceback_of(lambda: torch.save({"lock": threading.Lock()}, "state.pt")),
        "no scalar": traceback_of(lambda: network()(ROWS).backward()),
    }


def compiling(run):
    """`run` gets a stand-in for torch.compile."""
    from torch._dynamo.utils import clear_compilation_metrics, counters, get_compilation_metrics

    torch._dynamo.reset()
    counters.clear()
    clear_compilation_metrics()
    seen = run(lambda function, **options: torch.compile(function, backend="aot_eager", **options))
    assert counters["stats"]["unique_graphs"]
    return seen | {
        "frames": counters["frames"]["total"],
        "graphs": dict(counters["stats"]),
        "graph breaks": sum(counters["graph_break"].values()),
        "compiled": [metrics.co_name for metrics in get_compilation_metrics()],
    }


def compiled_model():
    return compiling(lambda compile: train(compile(network(), fullgraph=True)))


def compiled_optimizer():
    return compiling(lambda compile: train(network(), wrap_update=compile))


def compiled_step():
    net, scaler = network(), torch.amp.GradScaler("cpu")
    optimizer = torch.optim.Adam(net.parameters(), 0.01)

    def step(batch):
        optimizer.zero_grad()
        scaler.scale(loss_of(net, batch)).backward()
        scaler.step(optimizer)
        scaler.update()

    def run(compile):
        compiled = compile(step)
        for batch in ROWS.chunk(STEPS):
            compiled(batch)
            pause()
        return {"weights": digest(net.parameters())}

    return compiling(run)


def trainer():
    import transformers

    class Model(torch.nn.Module):
        def __init__(self, fails):
            super().__init__()
            self.net, self.fails = network(), fails

        def forward(self, x):
            pause()
            assert not self.fails
            return {"loss": loss_of(self.net, x)}

    def make(fails, workers):
        settings = transformers.TrainingArguments(
            "trainer", max_steps=STEPS, save_steps=6, logging_steps=4, use_cpu=True, dataloader_num_workers=workers
        )
        return transformers.Trainer(Model(fails), settings, train_dataset=[{"x": row} for row in ROWS])

    good = make(fails=False, workers=1)
    good.train()
    return {
        "weights": digest(good.model.parameters()),
        "callbacks": good.callback_handler.callback_list,
        "handlers": surroundings()["handlers"],
        "traceback": traceback_of(make(fails=True, workers=0).train),
    }


def lightning():
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = network()

        def training_step(self, batch, _):
            pause()
            loss = loss_of(self.net, batch)
            self.log("train_loss", loss)
            return loss

        def validation_step(self, batch, _):
            self.log("val_loss", loss_of(self.net, batch))

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters(), 0.01)

    model, loader = Model(), torch.utils.data.DataLoader(ROWS, 16, shuffle=True)
    fitter = lightning.Trainer(max_epochs=2, accelerator="cpu", logger=False, enable_progress_bar=False)
    fitter.fit(model, loader, loader)
    if "trainsitter_probe" in sys.modules:
        signal.raise_signal(57)
    return {"weights": digest(model.parameters()), "handlers": surroundings()["handlers"]}


def keras():
    os.environ["KERAS_BACKEND"] = "torch"
    import keras

    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [keras.Input([8]), keras.layers.Dense(16), keras.layers.Dropout(0.1), keras.layers.Dense(1)]
    )
    model.compile("adam", "mse")
    slow = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: pause())
    model.fit(ROWS.numpy(), ROWS.sum(1).numpy(), batch_size=16, epochs=2, verbose=0, callbacks=[slow])
    model.save("model.keras")
    return {"weights": digest(model.parameters())}


seen = {}
for name in sys.argv[1:]:
    random.seed(0)
    numpy.random.seed(0)
    torch.manual_seed(0)
    seen[name] = globals()[name]() | {"random": random_state()}
Path("seen.json").write_text(json.dumps(seen))
