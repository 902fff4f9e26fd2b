#!/bin/bash
# Trains under Slurm, and requeues the job until the run has finished:
#
#   sbatch --nodes=2 --ntasks-per-node=8 --gpus-per-node=8 train.sbatch CONFIG [KEY=VALUE...]
#
# Five minutes before the job's time is up, Slurm signals this script, which has the run save and
# stop. After a pre-emption or a lost node Slurm requeues the job by itself. Either way the same
# command resumes from the latest checkpoint. DLRM names the program, and DLRM_MPI srun's plug-in.
#
#SBATCH --job-name=dlrm
#SBATCH --time=04:00:00
#SBATCH --cpus-per-task=8
#SBATCH --requeue
#SBATCH --signal=B:USR2@300
#SBATCH --open-mode=append
set -u

time_is_up=
trap 'time_is_up=1; kill -USR2 "$launcher"' USR2
srun --mpi="${DLRM_MPI:-pmix}" --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" --kill-on-bad-exit \
  "${DLRM:-dlrm}" train "$@" &
launcher=$!

# A signal interrupts `wait`, and the second one then gives the launcher's own status.
wait "$launcher"
status=$?
if [[ $time_is_up ]]; then
  wait "$launcher"
  status=$?
fi

# A run that its user stopped, with the stop file or train.time_limit, stays stopped.
if [[ $time_is_up && $status == 4 ]]; then
  exec scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
