"""The `midtone` command."""

import logging
import os
import signal
import sys
import warnings

import typer

from midtone.cli import fix, models
from midtone.cli.terminal import say
from midtone.errors import MidtoneError, ModelError, UsageError

INTERRUPTED = 130

app = typer.Typer(
    help="Fix the exposure of photos.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Rich would double the time of --help
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(fix.fix)
app.command()(models.models)
app.command()(models.export)


def _as_path(argument: str) -> str:
    """The shell's `*.jpg` may yield `-old.jpg`, which is a photo and not `-o ld.jpg`."""
    looks_like_option = argument.startswith("-") and not argument.startswith("--") and len(argument) > 2
    is_photo = looks_like_option or (argument.startswith("--") and "." in argument)
    return os.path.join(os.curdir, argument) if is_photo and os.path.lexists(argument) else argument


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and nothing here gains from them
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.getLogger().addHandler(logging.NullHandler())  # decoders log what their errors already say
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    try:
        app([_as_path(argument) for argument in sys.argv[1:]], prog_name="midtone")
    except MidtoneError as error:
        say(f"midtone: {error}")
        sys.exit(2 if isinstance(error, UsageError | ModelError) else 1)
    except SystemExit as ending:
        if ending.code == INTERRUPTED:  # Typer turns Ctrl-C into this status, and says nothing
            say("midtone: interrupted; nothing was left half-written, and running it again does the rest")
        raise
