import embcache
import numpy as np
import pytest


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_equals_indexing_for_any_shape_and_layout(dtype, index_type):
    random = np.random.default_rng(0)
    block = random.random((9, 6, 5)).astype(dtype)
    inputs = [block, block[:, 2], block[::-1], block[..., ::2], block.T, block[:, 0, 0]]
    inputs += [block[:, :0], np.broadcast_to(block[0, 0], (4, 5)), block[:1]]
    indices = [
        random.integers(len(values), size=g + 3, dtype=index_type)
        for g, values in enumerate(inputs)
    ]
    inputs += [block[:0], block]
    indices += [indices[0][:0], indices[0][::-1]]
    outputs = embcache.group_index_select_dim0(inputs, indices)
    for output, values, rows in zip(outputs, inputs, indices, strict=True):
        np.testing.assert_array_equal(output, values[rows], strict=True)


def test_indices_that_lie_back_to_back_stay_with_their_groups():
    inputs = [np.arange(8, dtype="f").reshape(4, 2) + 10 * g for g in range(5)]
    rows = np.array([3, 2, 1, 0, 1, 2])
    indices = [rows[:0], rows[:2], rows[:0], rows[2:5], rows[4:]]
    outputs = embcache.group_index_select_dim0(inputs, indices)
    assert [output[:, 0].tolist() for output in outputs] == [
        [],
        [16, 14],
        [],
        [32, 30, 32],
        [42, 44],
    ]
    assert embcache.group_index_select_dim0([], []) == []


VALUES = np.ones((4, 2), np.float32)
ROWS = np.array([0, 3])


@pytest.mark.parametrize(
    "inputs, indices, error, message",
    [
        (VALUES, [ROWS], TypeError, "input_group must be a list"),
        ([VALUES], [ROWS, ROWS], ValueError, "indices_group has 2 arrays"),
        ([np.ones((4, 2))], [ROWS], TypeError, r"input_group\[0\] must be float32.* not float64"),
        ([np.ones((), "f")], [ROWS], ValueError, r"input_group\[0\] must have a dimension"),
        ([VALUES, VALUES.astype("e")], [ROWS, ROWS], ValueError, r"input_group\[1\] is float16"),
        ([VALUES, VALUES], [ROWS, ROWS.astype("i")], ValueError, r"indices_group\[1\] is int32"),
        ([VALUES], [ROWS[None]], ValueError, r"indices_group\[0\] must be 1-D"),
        ([VALUES, VALUES], [ROWS, ROWS + 1], IndexError, r"indices_group\[1\]\[1\] is 4"),
        ([VALUES], [ROWS - 1], IndexError, r"indices_group\[0\]\[0\] is -1"),
    ],
)
def test_a_bad_group_is_named(inputs, indices, error, message):
    with pytest.raises(error, match=message):
        embcache.group_index_select_dim0(inputs, indices)
