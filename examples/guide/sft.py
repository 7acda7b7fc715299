"""TRL's SFTTrainer with a LoRA adapter, on a tiny model. It has no code for resuming."""

import argparse

import torch
from datasets import Dataset
from faults import crash_if_due
from peft import LoraConfig
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from trl import SFTConfig, SFTTrainer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--crash-at", type=int)
arguments = parser.parse_args()

words = Tokenizer(models.WordLevel({str(number): number for number in range(64)}, unk_token="63"))
words.pre_tokenizer = pre_tokenizers.Whitespace()
torch.manual_seed(0)
shape = LlamaConfig(vocab_size=64, hidden_size=32, intermediate_size=64, num_hidden_layers=1, num_attention_heads=2)
model = LlamaForCausalLM(shape)
trainer = SFTTrainer(
    model,
    SFTConfig("adapter", max_steps=60, learning_rate=1e-2, logging_steps=5, save_steps=20, bf16=False, report_to=[]),
    train_dataset=Dataset.from_dict(
        {"text": [" ".join(map(str, row)) for row in torch.randint(16, (256, 16)).tolist()]}
    ),
    processing_class=PreTrainedTokenizerFast(tokenizer_object=words, eos_token="62", pad_token="61"),
    peft_config=LoraConfig(target_modules="all-linear"),
)
model.model.norm.register_forward_hook(lambda *_: crash_if_due(trainer.state.global_step, arguments.crash_at))
trainer.train()
