"""`foveal scenes`."""

import typer

app = typer.Typer(no_args_is_help=True, help="Tell from a whole scene whether and where an object will be.")
