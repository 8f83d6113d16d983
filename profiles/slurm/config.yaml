# snakemake --profile profiles/slurm --config device=gpu
executor: slurm
software-deployment-method: conda
jobs: 100
retries: 2  # each asks for more memory and time
keep-going: true
latency-wait: 60
slurm-status-command: squeue  # unlike sacct, it needs no accounting

# The most GPUs in use at once. Each align job asks for one.
resources:
  gpu: 32

# Name your cluster's account, partitions and GPU model here.
# Give a model by gres with gpu 0, and not by gpu_model. That would make sbatch ask for the model and srun
# for any GPU, which Slurm does not allow. Then jobs, not gpu, limits the GPUs in use.
# default-resources:
#   slurm_account: ACCOUNT
#   slurm_partition: PARTITION
# set-resources:
#   align: &gpu
#     slurm_partition: GPU_PARTITION
#     gres: "gpu:h100:1"
#     gpu: 0
#   align_shard: *gpu
