"""An ordinary Lightning script. Its one long epoch would bring a checkpoint only at the end."""

import argparse
import time

import lightning
import torch
from faults import crash_if_due
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--crash-at", type=int)
arguments = parser.parse_args()


class Classifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(32, 10)

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        crash_if_due(self.global_step, arguments.crash_at)
        time.sleep(0.05)  # As a larger model would take.
        loss = nn.functional.cross_entropy(self.layer(batch[0]), batch[1])
        self.log("train_loss", loss)
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.02)


torch.manual_seed(0)
labels = torch.randint(10, (12800,))
data = TensorDataset(torch.randn(10, 32)[labels] + 2 * torch.randn(12800, 32), labels)
lightning.Trainer(max_steps=100, devices=1).fit(Classifier(), DataLoader(data, batch_size=128))
