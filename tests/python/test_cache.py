"""EmbeddingCache over NumPy arrays."""

import embcache
import numpy as np
import pytest
from support import POLICIES, SHAPES, batch_of, each_bag, pooled, random_batches, whole_weights


@pytest.mark.parametrize("depth", [0, 1, 3])
@pytest.mark.parametrize("policy", POLICIES)
def test_outputs_and_weights_are_right_whatever_the_order_of_calls(policy, depth):
    weights = whole_weights()
    cache = embcache.EmbeddingCache(
        weights,
        policy=policy,
        cache_sets=40 if policy == "direct" else 4,
        pipeline_depth=depth,
        max_indices=256,
        optimizer="sgd",
        learning_rate=1,
    )
    random = np.random.default_rng(depth)
    batches = random_batches(16, samples=4)
    waiting = []
    for _ in range(200):
        batch = batches[random.integers(len(batches))]
        call = random.choice(["announce", "prefetch", "forward", "backward"])
        if call == "announce":
            cache.announce(*batch)
        elif call == "prefetch" and len(waiting) < depth + 2:
            cache.prefetch(*batch)
            waiting.append(batch)
        elif call == "backward":
            gradient = random.integers(-2, 3, (4, 32)).astype(np.float32)
            cache.backward(*batch, gradient)
            for table, rows, place in each_bag(weights, *batch):
                np.subtract.at(table, rows, gradient[place])
        else:
            oldest = waiting.pop(0) if waiting else batch
            batch = oldest if random.random() < 0.9 else batch
            np.testing.assert_array_equal(cache.forward(*batch), pooled(weights, *batch))
    assert not all(map(np.array_equal, cache.split_embedding_weights(), weights))
    cache.flush()
    assert all(map(np.array_equal, cache.split_embedding_weights(), weights))


def test_a_row_that_its_prefetch_left_out_is_found_once_it_is_updated_in_the_cache():
    cache = embcache.EmbeddingCache(
        [(2, 1)], policy="direct", cache_sets=1, pipeline_depth=1, optimizer="sgd", learning_rate=1
    )
    batch = batch_of([[1]])
    cache(*batch_of([[0]]))
    cache.prefetch(*batch)  # Row 0 still locks the only slot.
    cache.prefetch(*batch)
    cache.backward(*batch, np.float32([[-3]]))
    assert cache(*batch).tolist() == [[3]]


def test_an_array_that_is_refilled_after_its_prefetch_gives_its_new_rows():
    table = np.arange(40, dtype=np.float32).reshape(10, 4)
    cache = embcache.EmbeddingCache([table])
    indices, offsets = batch_of([[1], [2]])
    cache.prefetch(indices, offsets)
    indices[:] = [2, 7]
    np.testing.assert_array_equal(cache(indices, offsets), table[[2, 7]])


def test_written_weights_show_once_the_cache_is_reset():
    cache = embcache.EmbeddingCache([(10, 2)])
    batch = batch_of([[3, -1]])
    assert cache(*batch).tolist() == [[0, 0]]
    cache.split_embedding_weights()[0][3] = [5, 6]
    cache.reset_cache_states()
    assert cache(*batch).tolist() == [[5, 6]]


@pytest.mark.parametrize(
    "precision, stored, error",
    [
        ("fp16", np.float16, 1e-3),
        ("bf16", np.uint16, 4e-3),
        ("int8", np.uint8, 4e-3),
        ("int4", np.uint8, 0.04),
    ],
)
def test_arrays_are_encoded_as_the_weights_precision(precision, stored, error):
    table = np.random.default_rng(0).random((50, 16), np.float32)
    cache = embcache.EmbeddingCache([table], policy="direct", weights_precision=precision)
    assert cache.split_embedding_weights()[0].dtype == stored
    assert 0 < np.abs(cache(np.arange(50), np.arange(51)) - table).max() < error


def test_types_follow_the_arrays_and_output_dtype():
    cache = embcache.EmbeddingCache([np.ones((5, 4), np.float16)], output_dtype="fp16")
    assert cache.split_embedding_weights()[0].dtype == np.float16
    output = cache(np.array([0, 1], np.int32), np.array([0, 2]), np.float32([2, 0.5]))
    assert (type(output), output.dtype, output.tolist()) == (np.ndarray, np.float16, [[2.5] * 4])


def test_empty_batches():
    cache = embcache.EmbeddingCache(SHAPES)
    assert cache(*batch_of([])).shape == (0, 32)
    assert cache(*batch_of([[], [], []])).tolist() == [[0] * 32]
    assert not cache.get_uvm_cache_stats().any()


GOOD = {"indices": np.array([1, 2, 3]), "offsets": np.array([0, 1, 3])}


@pytest.mark.parametrize(
    "change, error, message",
    [
        ({"indices": [1, 2, 3]}, TypeError, "indices must be a NumPy array.* not list"),
        ({"indices": np.zeros(3)}, TypeError, "indices must be int32 or int64, not float64"),
        ({"indices": np.zeros(3, ">i8")}, TypeError, "indices must be int32 or int64, not >i8"),
        ({"indices": np.zeros((3, 1), int)}, ValueError, r"indices must be 1-D.*\(3, 1\)"),
        (
            {"indices": np.array([1, 2, 5])},
            IndexError,
            r"indices\[2\] is 5, but table 1 has 5 rows",
        ),
        ({"indices": np.zeros(9, int)}, ValueError, "indices has 9 entries, but max_indices is 8"),
        ({"offsets": np.zeros(3, np.uint8)}, TypeError, "offsets must be int32 or int64"),
        ({"offsets": np.array([0, 3])}, ValueError, r"offsets must have 2 \* samples \+ 1"),
        ({"offsets": np.array([1, 1, 3])}, ValueError, r"offsets\[0\] must be 0"),
        ({"offsets": np.array([0, 4, 3])}, ValueError, r"offsets\[2\] falls"),
        ({"offsets": np.array([0, 1, 2])}, ValueError, "offsets must end with .* 3, not 2"),
        ({"per_sample_weights": np.ones(3)}, TypeError, "per_sample_weights must be float32"),
        ({"per_sample_weights": np.ones(2, "f")}, ValueError, "per_sample_weights has 2 entries"),
    ],
)
def test_a_bad_batch_names_its_argument_and_changes_nothing(change, error, message):
    cache = embcache.EmbeddingCache([(10, 4), (5, 4)], max_indices=8, optimizer="sgd")
    calls = [
        cache.forward,
        lambda **batch: cache.backward(grad_output=np.ones((1, 8), "f"), **batch),
    ]
    if "per_sample_weights" not in change:
        calls += [cache.prefetch, cache.announce]
    for call in calls:
        with pytest.raises(error, match=message):
            call(**GOOD | change)
    assert not cache(**GOOD).any()
    assert cache.get_uvm_cache_stats().tolist() == [1, 3, 3, 3, 0, 0]


def test_a_backward_pass_needs_an_optimizer_and_the_outputs_shape():
    cache = embcache.EmbeddingCache([(10, 4), (5, 4)])
    with pytest.raises(ValueError, match=r"grad_output must be of shape \(1, 8\)"):
        cache.backward(**GOOD, grad_output=np.ones((2, 4), "f"))
    with pytest.raises(RuntimeError, match="optimizer"):
        cache.backward(**GOOD, grad_output=np.ones((1, 8), "f"))


@pytest.mark.parametrize("eps", [0, 1e-31, 1e7])
def test_eps_has_the_range_of_the_flag(eps):
    with pytest.raises(ValueError, match="^eps: .* must be from 1e-30 to 1000000"):
        embcache.EmbeddingCache([(1, 1)], optimizer="rowwise_adagrad", eps=eps)


def test_a_bad_learning_rate_is_named_and_changes_nothing():
    cache = embcache.EmbeddingCache([(1, 1)], optimizer="sgd", learning_rate=2)
    for bad in -1, float("nan"), 1e39, "fast":
        with pytest.raises((TypeError, ValueError), match="^learning_rate"):
            cache.learning_rate = bad
    assert cache.learning_rate == 2
    with pytest.raises(RuntimeError, match="optimizer"):
        embcache.EmbeddingCache([(1, 1)]).set_learning_rate(1)


def test_a_schedule_does_not_repeat_the_rounding_noise():
    table = np.full((1, 256), 1.5, np.float16)
    cache = embcache.EmbeddingCache([table], optimizer="sgd", stochastic_rounding=True)
    batch = batch_of([[0]])
    for lr in 1, 2:
        cache.set_learning_rate(lr)
        cache.backward(*batch, np.full((1, 256), 2**-11 / lr, np.float32))
    # Two half steps. With the same noise, a column would take both or neither.
    assert set((1.5 - cache(*batch)[0]) * 2**10) == {0, 1, 2}


@pytest.mark.parametrize(
    "options, error, message",
    [
        ({"tables": []}, ValueError, "tables"),
        ({"tables": (10, 4)}, TypeError, r"tables\[0\] must be \(rows, dim\)"),
        ({"tables": np.ones((3, 2))}, TypeError, "tables must be a list"),
        ({"tables": [(5, 4), (0, 4)]}, ValueError, r"tables\[1\] is 0 by 4"),
        ({"tables": [(10**12, 128)]}, ValueError, "tables need .* of host memory"),
        ({"tables": [np.ones((3, 2))]}, TypeError, r"tables\[0\] must be float32"),
        ({"policy": "fifo"}, ValueError, "^policy.*fifo.*direct"),
        ({"policy": ["lru", "lfu"]}, ValueError, "^policy takes one value"),
        ({"cache_sets": 0}, ValueError, "^cache_sets"),
        ({"cache_sets": 1, "cache_bytes": "1MiB"}, ValueError, "^cache_sets and cache_bytes"),
        ({"cache_load_factor": float("nan")}, ValueError, "^cache_load_factor"),
        ({"lookahead": 4}, ValueError, "^lookahead has no meaning"),
        ({"pooling": "max"}, ValueError, "^pooling must be sum or mean"),
        ({"optimizer": "sgd", "weights_precision": "int8"}, ValueError, "^optimizer"),
        ({"device": "tpu"}, ValueError, "^device"),
        ({"device": "cuda:99"}, (RuntimeError, ValueError), "^device cuda:99"),
    ],
)
def test_a_bad_option_is_named(options, error, message):
    with pytest.raises(error, match=message):
        embcache.EmbeddingCache(**{"tables": [(10, 4)]} | options)


def test_a_lookahead_that_cannot_see_ahead_says_so():
    options = {"policy": "lookahead", "cache_bytes": "1MiB"}
    with pytest.warns(UserWarning, match="max_indices"):
        assert embcache.EmbeddingCache([(10, 4)], **options).lookahead == 0
    assert embcache.EmbeddingCache([(10, 4)], max_indices=1000, **options).lookahead == 8
