"""`foveal objects`."""

import typer

app = typer.Typer(no_args_is_help=True, help="Name an object from several views.")
