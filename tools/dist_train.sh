#!/usr/bin/env bash
# Train in several processes. On several machines, run it on each, with NNODES, NODE_RANK and
# MASTER_ADDR set. TOOL names another script of this folder, such as complete or workflow.
set -euo pipefail

if (($# < 2)); then
    echo "usage: $0 CONFIG PROCESSES [arguments of train.py]" >&2
    exit 2
fi
config=$1 processes=$2
shift 2

exec torchrun \
    --nnodes "${NNODES:-1}" \
    --node-rank "${NODE_RANK:-0}" \
    --master-addr "${MASTER_ADDR:-127.0.0.1}" \
    --master-port "${PORT:-29500}" \
    --nproc-per-node "$processes" \
    "$(dirname "$0")/${TOOL:-train}.py" "$config" "$@" --launcher pytorch
