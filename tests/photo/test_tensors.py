"""What a tensor shares with an array. The GPU's own path is tested in `models/test_devices.py`."""

import pytest
import torch
from scenes import dark, gap, good

import midtone
from midtone.errors import UsageError
from midtone.photo import tensors


def test_floats_centred_on_zero_are_refused_but_a_gpu_is_not_made_to_wait_for_that():
    centred = torch.tensor(dark()).permute(2, 0, 1) / 127.5 - 1
    for image in (centred, centred[None].bfloat16(), centred.permute(1, 2, 0)):
        with pytest.raises(UsageError, match="black at 0"):
            midtone.fix(image)
    tensors._check_black(centred.to("meta"))  # such a tensor has no values, so to read any would raise


def test_a_batch_is_matched_and_reduced_as_arrays_are():
    pictures, options = [dark(), dark(stops=-1)], {"like": good(), "resize": 90, "denoise": 0}
    results = midtone.fix(torch.stack([torch.tensor(each) for each in pictures]).permute(0, 3, 1, 2), **options)
    assert (results.shape, results.dtype) == ((2, 3, 60, 90), torch.uint8)
    assert gap(results.permute(0, 2, 3, 1), [midtone.fix(each, **options) for each in pictures]).max() == 0
