#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=1 --time=1:00:00 --output=job.log
#SBATCH --signal=B:USR1@600 --requeue --open-mode=append

exec trainsitter run --name job --auto-restart --requeue -- \
  srun --label trainsitter node -- \
  torchrun --nnodes 2 --rdzv-backend c10d --rdzv-endpoint "$(hostname)" ../train.py
