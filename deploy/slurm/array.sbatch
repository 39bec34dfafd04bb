#!/bin/bash
# A batch of experiments, or the workers of a study, as a SLURM array.
#
# Each task runs the row whose exp_id is its index:
#   sbatch --array=1-42 deploy/slurm/array.sbatch experiments benchmarks/experiments.csv
# Each task is a worker. Across nodes, export FEDDAG_STUDY_STORAGE=postgresql://... first:
#   sbatch --array=1-8 deploy/slurm/array.sbatch tune --set strategy=GS_FedDAG --trials 200
#
# Further arguments go to feddag. `feddag` must be on the PATH of the shell that submits, or
# FEDDAG_VENV must name its virtual environment. A task that is cut off loses only the run that it
# was on: submit the same line again.
#
#SBATCH --job-name=feddag
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=2G
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=feddag-%A_%a.log
set -euo pipefail

if [[ -n "${FEDDAG_VENV:-}" ]]; then PATH="$FEDDAG_VENV/bin:$PATH"; fi
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
workers="${SLURM_CPUS_PER_TASK:-1}"

case "${1:-}" in
experiments)
    exec feddag experiments run "${@:2}" --workers "$workers" \
        --ids "${SLURM_ARRAY_TASK_ID:?submit this with --array}"
    ;;
tune)
    exec feddag tune "${@:2}" --workers "$workers"
    ;;
*)
    echo "usage: sbatch --array=IDS array.sbatch experiments|tune [ARGUMENTS]" >&2
    exit 2
    ;;
esac
