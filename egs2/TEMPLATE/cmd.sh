# shellcheck shell=bash
# How jobs are launched. Each is called as `cmd --gpu N [JOB=1:N] log command...`, so your
# site's "slurm.pl --config conf/slurm.conf" or queue.pl drops in, here or in the environment.
export train_cmd=${train_cmd:-run_jobs.py}   # Stages 2 and 4
export cuda_cmd=${cuda_cmd:-run_jobs.py}     # Stage 5
export decode_cmd=${decode_cmd:-run_jobs.py} # Stages 6 and 7
