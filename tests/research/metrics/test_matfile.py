from contextlib import suppress
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.io import savemat

from midtone.research.metrics.matfile import read_matrix


def saved(variables, compressed):
    savemat(file := BytesIO(), variables, do_compression=compressed)
    return file.getvalue()


@given(
    arrays(st.sampled_from(["f8", "f4", "u1", "i2"]), array_shapes(min_dims=2, max_dims=3)),
    st.sampled_from(["a", "four", "mu_prisparam"]),
    st.booleans(),
)
def test_a_matrix_is_read_from_among_other_variables(matrix, name, compressed):
    data = saved({"note": "text", "fields": {"x": 1}, name: matrix, "last": np.eye(2)}, compressed)
    np.testing.assert_array_equal(read_matrix(data, name), matrix)


@pytest.mark.parametrize("name", ["missing", "note"])
def test_a_variable_that_is_missing_or_not_numeric_is_named(name):
    with pytest.raises(ValueError, match=name):
        read_matrix(saved({"note": "text"}, True), name)


@pytest.mark.parametrize("compressed", [False, True])
def test_a_file_that_is_cut_short_never_gives_other_values(compressed):
    data, read = saved({"m": np.eye(3)}, compressed), []
    for length in range(len(data) + 1):
        with suppress(ValueError):
            read.append(read_matrix(data[:length], "m").tolist())
    assert read
    assert all(matrix == np.eye(3).tolist() for matrix in read)
