"""An ordinary Trainer script on a tiny model. It has no code for resuming."""

import argparse

import torch
from faults import crash_if_due
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--crash-at", type=int)
arguments = parser.parse_args()

torch.manual_seed(0)
model = GPT2LMHeadModel(GPT2Config(vocab_size=64, n_positions=16, n_embd=32, n_layer=1, n_head=2))
data = [{"input_ids": row, "labels": row} for row in torch.randint(16, (256, 16))]
settings = TrainingArguments("out", max_steps=60, learning_rate=3e-3, logging_steps=5, save_steps=20, report_to=[])
trainer = Trainer(model, settings, train_dataset=data)
model.register_forward_hook(lambda *_: crash_if_due(trainer.state.global_step, arguments.crash_at))
trainer.train()
