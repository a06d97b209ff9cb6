"""mbench data"""

import json
from pathlib import Path

import click

from mbench.cli import shared
from mbench.cli.failures import Group
from mbench.cli.import_bids import import_bids
from mbench.store.files import refuse_to_overwrite

names_argument = click.argument("benchmarks", nargs=-1)
benchmark_option = click.option("--benchmark", "-b", "more", multiple=True, help="As an argument.")


@click.group(cls=Group)
def data() -> None:
    """Download and check the benchmarks' source files, or import your own fMRI."""


data.add_command(import_bids)


@data.command()
@names_argument
@benchmark_option
@click.option("--model", "-m", "models", multiple=True, help="Download this model too.")
@click.option("--all", "everything", is_flag=True, help="Download every benchmark.")
@shared.plugin_options
def fetch(
    benchmarks: tuple[str, ...],
    more: tuple[str, ...],
    models: tuple[str, ...],
    everything: bool,
    options: dict[str, str],
) -> None:
    """Download what BENCHMARKS need, for use without a connection."""
    from mbench.registry.fetching import fetch_benchmarks, fetch_model

    if not (benchmarks or more or models or everything):
        raise click.UsageError(
            "Name the benchmarks to download, or add --all. `mbench data status` lists them."
        )
    if benchmarks or more or everything:
        for name, n_files in fetch_benchmarks(() if everything else benchmarks + more, options):
            shared.echo(f"{name}: {n_files} files ready")
    for model in models:
        fetch_model(model, options)
        shared.echo(f"{model}: ready")


@data.command()
@names_argument
@benchmark_option
@shared.plugin_options
@shared.as_json
def status(
    benchmarks: tuple[str, ...], more: tuple[str, ...], options: dict[str, str], as_json: bool
) -> None:
    """Show which files are present, missing or damaged. With BENCHMARKS, list each one."""
    from mbench.registry.fetching import data_status

    for report in data_status(benchmarks + more, options):
        if as_json:
            shared.echo(json.dumps(report))
            continue
        counts = [
            f"{len(report[state])} {state}" for state in ("missing", "damaged") if report[state]
        ]
        shared.echo(", ".join([f"{report['benchmark']:22} {report['present']} present", *counts]))
        for file in report["damaged"]:
            shared.echo(f"  damaged  {file['found_at']}")
        for file in report["missing"] if benchmarks or more else []:
            shared.echo(f"  missing  {file['path']}  from {file['origin']}")


@data.command()
@click.argument("benchmark")
@shared.plugin_options
def stimuli(benchmark: str, options: dict[str, str]) -> None:
    """Print the ids and texts of BENCHMARK as JSON lines, to compute activations elsewhere."""
    from mbench.registry.fetching import stimuli

    for row in stimuli(benchmark, options):
        shared.echo(json.dumps(row))


@data.command()
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="Default: stdout.")
def regions(output: Path | None) -> None:
    """Rebuild the table of region weights from the NeuroSynth literature."""
    from mbench.neuro.literature import region_table

    table = region_table().to_csv(float_format="%.6g", lineterminator="\n")
    if output:
        refuse_to_overwrite(output, lambda held: held.startswith(table.splitlines()[0].encode()))
    with click.open_file(str(output or "-"), "w", "utf-8", atomic=bool(output)) as file:
        file.write(table)
