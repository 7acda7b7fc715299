"""Fill a folder for each framework's way of naming and laying out checkpoints, with the real libraries."""

import os

os.environ["KERAS_BACKEND"] = "torch"

import keras
import lightning
import torch
from accelerate import Accelerator
from accelerate.utils import ProjectConfiguration
from lightning.pytorch.callbacks import ModelCheckpoint
from safetensors.torch import save_file

NAN = float("nan")
QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}


class Regressor(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(16, 64)

    def training_step(self, batch):
        self.log("val_auc", NAN)
        return self.layer(batch).square().mean()

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


def place(path):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    return path


def fit(folder, *callbacks):
    trainer = lightning.Trainer(max_steps=30, callbacks=list(callbacks), default_root_dir=folder, **QUIET)
    trainer.fit(Regressor(), torch.utils.data.DataLoader(torch.randn(10, 16)))
    return trainer


def save_with_accelerate():
    naming = ProjectConfiguration("accelerate", automatic_checkpoint_naming=True)
    accelerator = Accelerator(cpu=True, project_config=naming)
    model = torch.nn.Linear(16, 64)
    model, optimizer = accelerator.prepare(model, torch.optim.Adam(model.parameters()))
    for _ in range(12):
        accelerator.backward(model(torch.randn(16)).square().mean())
        optimizer.step()
        accelerator.save_state()


def save_with_lightning():
    trainer = fit("lightning", ModelCheckpoint("lightning", save_top_k=-1, save_last=True))
    trainer.save_checkpoint("lightning/best.ckpt", weights_only=True)

    # This is what Lightning does when Slurm signals the end of an allocation.
    trainer = fit("requeued", ModelCheckpoint("requeued", every_n_train_steps=20))
    trainer.save_checkpoint(trainer._checkpoint_connector.hpc_save_path("requeued"))

    fit("lightning-score", ModelCheckpoint("lightning-score", monitor="val_auc", mode="max"))


def save_with_keras():
    model = keras.Sequential([keras.Input((64,)), *(keras.layers.Dense(64) for _ in range(4))])
    two_layers_in_gigabytes = 40_000 / 2**30
    model.save_weights(place("keras-final/model.weights.json"), max_shard_size=two_layers_in_gigabytes / 2)
    for epoch in 1, 2, 3:
        model.save_weights(place(f"keras-epochs/epoch_{epoch}.weights.json"), max_shard_size=two_layers_in_gigabytes)


def save_with_torch():
    for name in "e4m3fnuz", "e5m2fnuz":
        dtype = getattr(torch, f"float8_{name}")
        # The largest finite values have the bits of a NaN in the other 8-bit formats.
        finite = [0, 1, torch.finfo(dtype).max, torch.finfo(dtype).min]
        for step, values in (10, finite), (20, [*finite, NAN]):
            torch.save({"layer.weight": torch.tensor(values).to(dtype)}, place(f"{name}/model_{step}.pt"))

    weights = torch.nn.Linear(16, 64).state_dict()
    for name in "val_auc", "dice", "psnr", "whatever":
        torch.save({"model": weights, name: torch.tensor(NAN)}, place(f"{name}/model_10.pt"))
    save_file(weights | {"val_auc": torch.tensor([NAN])}, place("safetensors-score/model_10.safetensors"))

    model = torch.nn.Linear(16, 64)
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.randn(16)).sum().backward()
    optimizer.step()
    optimizer.state[model.weight]["exp_avg_sq"][3, 3] = NAN
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, place("moment/model_10.pt"))


save_with_accelerate()
save_with_lightning()
save_with_keras()
save_with_torch()
