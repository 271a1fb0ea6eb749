#!/usr/bin/env bash
# Maps a region in as many turns of the time limit as it takes. `tilewood plan` suggests the resources:
#
#   sbatch --ntasks=256 --mem-per-cpu=640M --time=2:00:00 jobs/production.sbatch CONFIG [--set KEY=VALUE]...
#
# TILEWOOD is the program, if it is not on the PATH. LAUNCHER starts the ranks: srun by default, or mpirun.
#SBATCH --job-name=tilewood
#SBATCH --signal=B:USR1@180
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

read -ra launcher <<<"${LAUNCHER:-srun --kill-on-bad-exit --mpi=pmix}"
"${launcher[@]}" "${TILEWOOD:-tilewood}" run "$@" &
ranks=$!

# SLURM warns this script before the time limit, and the ranks then stop with status 75.
trap 'kill -USR1 $ranks' USR1
wait $ranks
status=$?
while kill -0 $ranks 2>/dev/null; do
    wait $ranks
    status=$?
done

# Above 128 a rank was killed, as when a node fails. One that is killed every time must not hold the queue for ever.
if ((status == 75 || (status > 128 && ${SLURM_RESTART_COUNT:-0} < ${MOST_RESTARTS:-10}))); then
    echo "tilewood ended with status $status; requeuing to carry on"
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
