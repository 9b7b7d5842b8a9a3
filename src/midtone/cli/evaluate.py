"""`midtone evaluate`."""

import json
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from midtone.cli.terminal import counted, progress_bar, say

_NAME_COLUMNS = 2


def describe(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="paired folders, a published data set, brackets or plain photos")
    add(
        "--model",
        action="extend",
        nargs="+",
        metavar="NAME_OR_PATH",
        help="one or several, or methods of fuse; default swift",
    )
    add("--results", action="append", metavar="DIR", help="another tool's results, named as the inputs; repeatable")
    add("--baseline", action="store_true", help="also score the untouched input")
    metrics = "any of psnr, ssim, lpips, niqe, mef-ssim and weighted-ssim, joined by commas; by default, what fits DATA"
    add("--metrics", action="append", default=[], metavar="NAMES", help=metrics)
    add(
        "--task",
        metavar="NAME",
        help="fix, trust (the faults that matter unattended), fuse, detect or segment; by default, what fits DATA",
    )
    add("--detector", metavar="MODEL", help="a Hugging Face model, a YuNet .onnx file, or file.py:function")
    add("--segmenter", metavar="MODEL", help="a Hugging Face model, or file.py:function")
    add(
        "--enlarge", type=float, default=1.0, metavar="X", help="what the detector or segmenter sees; tiny faces need 2"
    )
    add("--split", choices=("test", "train"), default="test", help="where DATA has both; default test")
    add("--against-input", action="store_true", help="for good photos: compare each result with its own input")
    add("--gt-mean", action="store_true", help="scale each result to its reference's brightness, which flatters it")
    add("--json", action="store_true", help="print the scores as JSON")
    add("--csv", metavar="FILE", help="write each picture's scores")
    add("--report", metavar="DIR", help="write an HTML page with the pictures, worst first")
    add("--overwrite", action="store_true", help="replace an earlier CSV file or report")
    add = parser.add_argument_group("the metrics' own files, which are otherwise fetched on first use").add_argument
    add("--niqe-parameters", metavar="FILE", help="the LIVE lab's modelparameters.mat")
    add("--lpips-backbone", choices=("vgg", "alex"), default="vgg", help="default vgg")
    add("--lpips-weights", metavar="FILE", help="the backbone's ImageNet weights, .safetensors or .pth")
    add("--lpips-linear", metavar="FILE", help="LPIPS 0.1's vgg.pth or alex.pth")


def _print_table(rows: list[list[str]]) -> None:
    rows = [[cell if cell.isprintable() else ascii(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join((cell.ljust if at < _NAME_COLUMNS else cell.rjust)(widths[at]) for at, cell in enumerate(row)))


def run(given: Namespace) -> int:
    from midtone.research.evaluation import evaluate
    from midtone.research.evaluation.report import PAGE
    from midtone.research.evaluation.tables import summary

    options = {name: value for name, value in vars(given).items() if name != "json"}
    evaluation = evaluate(**options, announce=say, progress=partial(progress_bar, "Scoring"))
    for name, cause in evaluation.failed.items():
        say(f"{name}: {cause}")
    failed = f"; {len(evaluation.failed):,} failed and count in no mean" if evaluation.failed else ""
    where = f": {Path(given.report, PAGE)}" if given.report else ""
    say(f"Scored {counted(len(evaluation.images), 'picture')} ({evaluation.layout}){failed}{where}")
    if given.json:
        print(json.dumps(evaluation.as_json(), indent=2))
    else:
        _print_table(summary(evaluation))
    return 1 if evaluation.failed else 0
