"""The Slurm profile, on a real cluster of one node."""

import re

from workflows import CHECKOUT, records, run, snakemake, snakemake_command, write_project

PROFILE = CHECKOUT / "profiles" / "slurm"
SHEET = "sample,fq1,fq2\ns,a_1.fq,a_2.fq\ns,b_1.fq,b_2.fq\ns,c.fq,\n"


def on_slurm(folder, *options, fails=False, profile=PROFILE):
    """Jobs run in this environment, as the profile's conda is tested elsewhere."""
    settings = "--software-deployment-method", "env-modules", "--slurm-init-seconds-before-status-checks", "2"
    command = snakemake_command(*options, "--profile", profile, *settings)
    return run([PROFILE / "with-local-cluster", *command], folder, fails, timeout=1200)


def test_shards_on_slurm_equal_the_local_run(tmp_path):
    local, cluster = tmp_path / "local", tmp_path / "cluster"
    for folder in local, cluster:
        write_project(folder, SHEET, "device: cpu\nmultiqc: false")
        (folder / "c.fq").write_text((folder / "b_1.fq").read_text().replace("@b", "@c"))
    snakemake(local)
    printed = on_slurm(cluster, "--config", "shards=3")
    assert printed.count("has been submitted with SLURM jobid") == 1 + 3 + 1 + 1
    assert records(cluster / "results/s.bam") == records(local / "results/s.bam")
    assert (cluster / "results/s.summary.txt").read_text() == (local / "results/s.summary.txt").read_text()


def test_a_gpu_job_asks_for_one_and_is_tried_again_if_it_cannot_use_it(tmp_path, genome_index):
    write_project(tmp_path, "sample,fq1\ns,a_1.fq\n", f"device: gpu\nindex: {genome_index}")
    printed = on_slurm(
        tmp_path, "results/s.bam", "--verbose", "--set-resources", "align:mem_mb=2000", fails=True
    )
    calls = [line for line in printed.splitlines() if line.startswith("sbatch call:")]
    assert len(calls) == 3 and all("--gpus=1" in call for call in calls)
    assert "--device gpu: JAX finds no such device" in (tmp_path / "logs/align/s.log").read_text()


def test_the_profiles_way_to_name_a_gpu_model_makes_no_untyped_request(tmp_path, genome_index):
    settings, _, hints = (PROFILE / "config.yaml").read_text().partition("# set-resources:")
    hints = re.sub("(?m)^# ", "", hints).replace("GPU_PARTITION", "main").replace("h100", "pretend")
    profile = tmp_path / "profile"
    profile.mkdir()
    (profile / "config.yaml").write_text(f"{settings}set-resources:{hints}")
    write_project(tmp_path, "sample,fq1\ns,a_1.fq\n", f"device: gpu\nindex: {genome_index}")
    printed = on_slurm(tmp_path, "results/s.bam", "--verbose", "--retries", "0", fails=True, profile=profile)
    (sbatch,) = re.findall("sbatch call:.*", printed)
    (job_log,) = tmp_path.glob(".snakemake/slurm_logs/**/*.log")
    (srun,) = re.findall("The call for this job is: srun.*", job_log.read_text())
    assert "--gres=gpu:pretend:1" in sbatch and "--gpus" not in sbatch + srun
    assert "--device gpu: JAX finds no such device" in (tmp_path / "logs/align/s.log").read_text()
