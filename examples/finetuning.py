"""What the two fine-tuning examples share: their options and their loop."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch


def options(description: str, start: str, arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="labelled photos, as midtone evaluate reads them")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new folder for the model")
    parser.add_argument("--start", default=start, help="a Hugging Face model or its folder; default %(default)s")
    parser.add_argument("--model", default="machine", help="the midtone model; default %(default)s")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--rate", type=float, default=5e-5)
    given = parser.parse_args(arguments)
    if given.output.exists():
        parser.exit(1, f"{given.output} exists already\n")
    return given


def finetune(
    network: Any, samples: Sequence[Any], prepare: Callable[[list], Any], given: argparse.Namespace
) -> list[float]:
    """Train on batches that `prepare` makes of some samples, save the network, and return each step's loss."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    optimiser, losses = torch.optim.AdamW(network.to(device).train().parameters(), given.rate), []
    sampler = torch.utils.data.RandomSampler(samples, num_samples=given.steps * given.batch)
    loader = torch.utils.data.DataLoader(samples, given.batch, sampler=sampler, collate_fn=prepare)
    for step, batch in enumerate(loader, 1):
        labels = batch.pop("labels")
        labels = labels.to(device) if torch.is_tensor(labels) else [each.to(device) for each in labels]
        loss = network(**batch.to(device), labels=labels).loss
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        losses.append(loss.item())
        if step % 50 == 0 or step == given.steps:
            print(f"step {step}: loss {sum(losses[-50:]) / len(losses[-50:]):.3f}")
    network.save_pretrained(given.output)
    return losses
