#!/usr/bin/env bash
# Times a job at 1, 2, 4, ... ranks, and writes FOLDER/scaling.csv and scaling.svg. In SLURM or without it:
#
#   sbatch --ntasks=64 jobs/scaling.sbatch CONFIG FOLDER
#   MOST_RANKS=8 jobs/scaling.sbatch CONFIG FOLDER
#
# TILEWOOD is the program, if it is not on the PATH. LAUNCHER starts the ranks, and must take -n.
#SBATCH --job-name=tilewood-scaling
set -euo pipefail

launcher=${SLURM_JOB_ID:+srun --kill-on-bad-exit --mpi=pmix}
# SLURM runs a copy of this script, so it has to be asked where the original is.
script=${SLURM_JOB_ID:+$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=\(.*scaling\.sbatch\).*/\1/p')}
exec python3 "$(dirname "${script:-$0}")/scaling.py" "$@" --program "${TILEWOOD:-tilewood}" \
    --launcher "${LAUNCHER:-${launcher:-mpirun}}" --most-ranks "${MOST_RANKS:-${SLURM_NTASKS:-2}}"
