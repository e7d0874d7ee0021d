# shellcheck shell=bash
# How jobs are launched: `local` or `slurm`. Write it after `:-`, or set it in the environment.
cmd_backend=${cmd_backend:-local}

# train_cmd runs stages 2 and 4, cuda_cmd stage 5, and decode_cmd stages 6 and 7. Each is called
# as `cmd --gpu N [JOB=1:N] log command...`, so a site's slurm.pl or queue.pl also drops in.
case $cmd_backend in
local)
    export train_cmd=${train_cmd:-run_jobs.py}
    export cuda_cmd=${cuda_cmd:-run_jobs.py}
    export decode_cmd=${decode_cmd:-run_jobs.py}
    ;;
slurm)
    # Add any option of sbatch, such as `--partition gpu` or `--time 2-0`.
    export train_cmd=${train_cmd:-slurm_jobs.py --mem 4G}
    export cuda_cmd=${cuda_cmd:-slurm_jobs.py --mem-per-cpu 4G}
    export decode_cmd=${decode_cmd:-slurm_jobs.py --mem 12G}
    ;;
*)
    echo "error: cmd_backend is '$cmd_backend'; choose local or slurm" >&2
    return 1
    ;;
esac
