"""The `midtone` command. It uses argparse, which starts 130 ms sooner than Typer."""

import gc
import logging
import os
import signal
import sys
import warnings
from argparse import Action, ArgumentParser, RawDescriptionHelpFormatter
from importlib import import_module
from typing import NoReturn

from midtone.cli.terminal import say
from midtone.errors import MidtoneError, ModelError, UsageError, cause, is_out_of_memory

COMMANDS = {
    "fix": "Fix the exposure of photos and clips.",
    "fuse": "Fuse an exposure bracket, or every bracket in a folder.",
    "serve": "Open the local page, and serve the HTTP API.",
    "inspect": "Draw what a model did to a photo.",
    "evaluate": "Score models, or another tool's results, on a data set.",
    "train": "Train a model from a recipe.",
    "prepare": "Prepare the bundled models' training mix from the public data sets.",
    "ablate": "Train and score every row of a paper's ablation table.",
    "models": "List the bundled models.",
    "export": "Write a model folder: the card, the weights, and for Swift the ONNX files.",
}
"""Each is a module here, with `describe(parser)` and `run(arguments) -> int`."""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: object) -> None:
        from importlib.metadata import version  # which takes as long as the rest of --help

        print("midtone", version("midtone"))
        parser.exit()


def _as_path(argument: str) -> str:
    """The shell's `*.jpg` may yield `-old.jpg`, which is a photo and not `-o ld.jpg`."""
    is_file = argument.startswith("-") and "." in argument and os.path.lexists(argument)
    return os.path.join(os.curdir, argument) if is_file else argument


def run(arguments: list[str]) -> int:
    """Run a command line and return its exit status: 0 all done, 1 some failed, 2 wrong usage."""
    listing = "commands:\n" + "\n".join(f"  {name:10}{summary}" for name, summary in COMMANDS.items())
    top = _Parser("midtone", description=listing, formatter_class=RawDescriptionHelpFormatter)
    top.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="COMMAND --help lists its options")
    top.add_argument("--version", action=_Version, nargs=0, help="print the version")
    if not arguments:
        top.print_help(sys.stderr)
        return 2
    try:
        name = top.parse_args(arguments[:1]).command
        command = import_module(f"midtone.cli.{name}")
        parser = _Parser(f"midtone {name}", description=COMMANDS[name], allow_abbrev=False)
        command.describe(parser)
        return command.run(parser.parse_intermixed_args([_as_path(each) for each in arguments[1:]]))
    except Exception as error:
        if not (isinstance(error, MidtoneError) or is_out_of_memory(error)):
            raise
        say(f"midtone: {cause(error)}")
        return 2 if isinstance(error, UsageError | ModelError) and not is_out_of_memory(error) else 1
    except KeyboardInterrupt:
        say("midtone: interrupted; nothing is half-written, and the same command does the rest")
        return 128 + signal.SIGINT


def _hang_up(number: int, frame: object) -> NoReturn:
    """A closing terminal and its shell each send a signal, and the second must not cut the cleaning up short."""
    signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def main() -> None:
    """Run the process's own command line, and exit."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and nothing here gains from them
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    sys.setswitchinterval(0.001)  # a thread that is back from a kernel need not wait long for one that imports
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        signal.signal(signal.SIGHUP, _hang_up)
    logging.getLogger().addHandler(logging.NullHandler())  # decoders log what their errors already say
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    status = run(sys.argv[1:])
    if not {"torch", "ray", "fsspec", "uvicorn"} & sys.modules.keys():  # these have work to do at exit
        sys.stdout.flush()
        os._exit(status)  # everything is saved, and taking the interpreter apart would add 30 ms
    sys.exit(status)
