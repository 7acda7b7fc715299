"""A script for Trainer or Lightning that knows nothing of resuming. It notes each step that it runs.

FAULTS, such as "kill@a:30", are met once. It trains once for each letter of STAGES, and quickly once "hurry" exists.
"""

import hashlib
import os
import signal
import sys
import time
from pathlib import Path

import torch

STEPS = int(os.environ.get("STEPS", "60"))
PACE = float(os.environ.get("PACE", "0.02"))
WORKERS = int(os.environ.get("WORKERS", "0"))
IS_FIRST = os.environ.get("RANK", "0") == "0"


def take_step(stage, step):
    if not Path("hurry").exists():
        time.sleep(PACE)
    if IS_FIRST:
        with open("steps", "a") as file:
            file.write(f"{stage}:{step}\n")
    if f"kill@{stage}:{step}" in os.environ.get("FAULTS", "").split() and not Path("killed").exists():
        Path("killed").touch()
        os.kill(os.getpid(), signal.SIGKILL)


def folder_of(stage):
    return f"out/{os.environ.get('FOLDER') or stage}"


def network():
    return torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Dropout(DROPOUT), torch.nn.Linear(16, 1))


def with_trainer(stage, net):
    import transformers

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.net = net

        def forward(self, x, labels):
            return {"loss": ((self.net(x)[:, 0] - labels) ** 2).mean()}

    class Noting(transformers.TrainerCallback):
        def on_step_begin(self, args, state, control, **_):
            take_step(stage, state.global_step + 1)

    settings = transformers.TrainingArguments(
        folder_of(stage),
        max_steps=STEPS,
        save_steps=int(os.environ.get("SAVE_STEPS", "20")),
        save_strategy=os.environ.get("SAVE_STRATEGY", "steps"),
        logging_steps=10,
        learning_rate=1e-2,
        report_to=[],
        use_cpu=True,
        dataloader_num_workers=WORKERS,
        dataloader_persistent_workers="PERSISTS" in os.environ,
        disable_tqdm=True,
    )
    data = [{"x": row, "labels": row.sum()} for row in ROWS]
    trainer = transformers.Trainer(Model(), settings, train_dataset=data, callbacks=[Noting()])
    trainer.train()


def with_lightning(stage, net):
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = net

        def training_step(self, batch, _):
            take_step(stage, self.global_step + 1)
            return ((self.net(batch)[:, 0] - batch.sum(1)) ** 2).mean()

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters(), 1e-2)

    ranks = int(os.environ.get("DEVICES", "1"))
    trainer = lightning.Trainer(
        max_epochs=max(1, 8 * STEPS // len(ROWS)), accelerator="cpu", devices=ranks, default_root_dir=folder_of(stage)
    )
    trainer.fit(Model(), torch.utils.data.DataLoader(ROWS, batch_size=8, num_workers=WORKERS))


train = with_trainer if sys.argv[1] == "trainer" else with_lightning
# Lightning does not restore the random state.
DROPOUT = 0.1 if train is with_trainer else 0
torch.manual_seed(0)
ROWS = torch.randn(int(os.environ.get("ROWS", "160")), 8)
digest = hashlib.sha256()
for stage in os.environ.get("STAGES", "a"):
    if "SKIPS_DONE" in os.environ and Path(f"done-{stage}").exists():
        continue
    torch.manual_seed(ord(stage))
    net = network()
    train(stage, net)
    Path(f"done-{stage}").touch()
    digest.update(b"".join(weights.detach().numpy().tobytes() for weights in net.parameters()))
if IS_FIRST:
    Path("weights").write_text(digest.hexdigest())
