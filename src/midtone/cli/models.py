"""`midtone models`."""

from argparse import ArgumentParser, Namespace

import msgspec

from midtone.models.catalogue import list_models


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the whole cards as JSON")
    parser.add_argument("--fusing", action="store_true", help="list those that fuse brackets instead")


def run(given: Namespace) -> int:
    cards = list_models(given.fusing)
    if given.json:
        print(msgspec.json.format(msgspec.json.encode(cards)).decode())
        return 0
    width = max(len(card.name) for card in cards)
    for card in cards:
        limit = f" (up to {card.max_megapixels:g} MP; needs the torch extra)" if card.max_megapixels else ""
        print(f"{card.name:{width}}  {card.summary}{limit}")
    return 0
