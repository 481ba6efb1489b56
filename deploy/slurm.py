"""Run a spectile command on SLURM workers, which end with it.

    deploy/make-secrets.sh
    python deploy/slurm.py --jobs 8 --queue short -- benchmark data.tsv --out /shared/results

The project's folder and the store must be on a file system that the nodes share.
"""

import os
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import click


@click.command(help=__doc__)
@click.option("--jobs", default=4, show_default=True, help="SLURM jobs, of one worker each.")
@click.option("--cores", default=16, show_default=True, help="Of each job.")
@click.option("--memory", default="16GB", show_default=True, help="Of each job.")
@click.option("--walltime", default="02:00:00", show_default=True)
@click.option("--queue", help="The partition.")
@click.option("--account")
@click.option("--gpus", type=click.IntRange(1), help="Of each job, for the learned models.")
@click.option("--host", help="This machine's address as the nodes see it. [default: its name]")
@click.option("--secrets", default=Path(__file__).with_name("secrets"), type=Path)
@click.option("--print-script", is_flag=True, help="Show the job script, and submit nothing.")
@click.argument("arguments", nargs=-1)
def main(jobs, gpus, host, secrets, print_script, arguments, **job):
    settings = secrets.resolve() / "dask.yaml"
    if not settings.exists():
        raise click.ClickException(f"{settings} is missing. Run deploy/make-secrets.sh first.")
    os.environ["DASK_CONFIG"] = str(settings)  # before Dask is imported
    import dask
    from dask_jobqueue import SLURMCluster
    from distributed import Security

    def after_the_sites(name, own):
        """Arguments would replace what the site's jobqueue.yaml says, such as `module load`."""
        return [*(dask.config.get(f"jobqueue.slurm.{name}", None) or []), *own]

    prologue = [f"export DASK_CONFIG={shlex.quote(str(settings))}"]
    worker_arguments = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    directives = [f"--gres=gpu:{gpus}"] if gpus else []
    with SLURMCluster(
        **job,
        processes=1,  # threads share a worker's indexed library blocks
        protocol="tls://",
        security=Security(),
        job_script_prologue=after_the_sites("job-script-prologue", prologue),
        job_extra_directives=after_the_sites("job-extra-directives", directives),
        worker_extra_args=after_the_sites("worker-extra-args", worker_arguments),
        scheduler_options={
            "host": host or socket.gethostname(),
            "dashboard": False,
            "dashboard_address": "127.0.0.1:0",
        },
    ) as cluster:
        if print_script:
            click.echo(cluster.job_script())
            return
        cluster.scale(jobs=jobs)
        command = [sys.executable, "-m", "spectile", *arguments]
        sys.exit(subprocess.call([*command, "--scheduler", cluster.scheduler_address]))


if __name__ == "__main__":
    main()
