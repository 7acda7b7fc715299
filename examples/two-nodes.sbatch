#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=1 --gpus-per-node=8 --time=24:00:00
#SBATCH --signal=B:USR1@600 --requeue --open-mode=append

first_node=$(scontrol show hostnames | head -n 1)

# With exec, Slurm's signals go to trainsitter and not to this shell.
exec trainsitter run --auto-restart --requeue -- \
  srun --label trainsitter node -- \
  torchrun --nnodes "$SLURM_NNODES" --nproc-per-node gpu --rdzv-backend c10d --rdzv-endpoint "$first_node" train.py
