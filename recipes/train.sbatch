#!/usr/bin/env bash
# A fine-tune over several nodes. The arguments are ps-train's, and all paths must be on a shared file system:
#
#   sbatch recipes/train.sbatch corpus.jsonl.gz --base Qwen/Qwen2.5-VL-7B-Instruct --view pages --out-dir model
#
# A job that is requeued, or submitted again with as many GPUs, resumes from its last checkpoint.
#SBATCH --job-name=ps-train
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --mem=256G
#SBATCH --time=24:00:00
#SBATCH --requeue
set -euo pipefail

first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" torchrun \
    --nnodes "$SLURM_JOB_NUM_NODES" --nproc-per-node gpu \
    --rdzv-backend c10d --rdzv-id "$SLURM_JOB_ID" --rdzv-endpoint "$first_node:29500" \
    --no-python ps-train "$@"
