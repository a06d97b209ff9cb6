"""mbench plugin"""

from pathlib import Path

import click

from mbench.cli.failures import Group
from mbench.cli.shared import echo


@click.group(cls=Group)
def plugin() -> None:
    """Start a plugin package, or test one against the contracts."""


@plugin.command()
@click.argument("name")
def new(name: str) -> None:
    """Write a working package with tests in the new folder NAME."""
    from mbench.authoring.scaffold import write_package

    folder = Path(name)
    write_package(folder)
    echo(
        f"Wrote {folder}. Next: pip install -e {folder.absolute()}\n"
        f"Then: mbench plugin check {folder.name}"
    )


@plugin.command()
@click.argument("name")
def check(name: str) -> None:
    """Test all that the installed plugin NAME registers. `mbench list plugins` has the names."""
    from mbench.authoring.checks import check_plugin

    problems = check_plugin(name)
    for part, problem in problems.items():
        echo(f"FAILED  {part}: {problem}" if problem else f"ok      {part}")
    if any(problems.values()):
        raise click.ClickException(f"{name} does not keep its contracts.")
