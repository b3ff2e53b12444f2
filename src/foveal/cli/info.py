"""`foveal info`."""

from foveal.cli.common import JsonOption, ModelArgument, print_facts, print_json


def info(model: ModelArgument, as_json: JsonOption = False) -> None:
    """Check a model file, and show what it holds."""
    from foveal.io.model_file import read_header

    header = read_header(model)
    if as_json:
        print_json(header)
        return
    from foveal.loading import load

    facts = {
        "kind": header["kind"],
        "file": f"{model.stat().st_size / 1e6:.2f} MB, format {header['format_version']}, checksum good",
        "saved by": f"Foveal {header['foveal_version']}",
    }
    print_facts(facts | load(model).describe())
