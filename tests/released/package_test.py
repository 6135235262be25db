"""A user's program, written against the released Python package.

It uses every public name and argument, so it must not be edited to follow a change in them. The
commands are held to what the program prints, which snapshots_test.py holds to the release.
"""

import json
import subprocess

import embcache
import numpy as np
import pytest
from transcript import ENVIRONMENT, HERE, PROGRAM

# Two tables and two samples: the bags are {1, 2}, {1} and {3, pruned}, {}.
INDICES, OFFSETS = np.array([1, 2, 1, 3, -1]), np.array([0, 2, 3, 5, 5], np.int32)
POOLED = [[6, 8, 3], [2, 3, 0]]
ROWS = np.arange(600).reshape(3, 100, 2) ** 2 % 97


def tables():
    return [np.arange(200, dtype=np.float32).reshape(100, 2), np.arange(60, dtype="f4")[:, None]]


def printed_by(*words):
    line = [PROGRAM, *map(str, words), "--json", "-"]
    return json.loads(subprocess.run(line, env=ENVIRONMENT, capture_output=True, check=True).stdout)


def test_names():
    names = "EmbeddingCache UVMCacheStatsIndex analyze_trace group_index_select_dim0 plan replay"
    assert set(names.split()) <= set(embcache.__all__)
    assert embcache.__version__[0].isdigit()
    assert [(index.value, index.name) for index in embcache.UVMCacheStatsIndex] == [
        (0, "num_calls"),
        (1, "num_requested_indices"),
        (2, "num_unique_indices"),
        (3, "num_unique_misses"),
        (4, "num_conflict_unique_misses"),
        (5, "num_conflict_misses"),
    ]


def test_inference(capsys):
    cache = embcache.EmbeddingCache(tables())
    assert (cache.device, cache.cache_sets, cache.lookahead) == ("cpu", 1, 0)
    assert cache.learning_rate == 0.01
    cache.announce(indices=INDICES, offsets=OFFSETS, check=True)
    cache.prefetch(indices=INDICES, offsets=OFFSETS, check=True)
    assert cache(INDICES, OFFSETS).tolist() == POOLED
    twos = np.full(5, 2, np.float32)
    doubled = cache.forward(indices=INDICES, offsets=OFFSETS, per_sample_weights=twos, check=True)
    assert (doubled / 2).tolist() == POOLED
    assert cache.get_uvm_cache_stats().tolist() == [2, 10, 8, 3, 0, 0]
    assert cache.get_uvm_cache_stats(use_local_cache=True).tolist() == [1, 5, 4, 0, 0, 0]
    counters = cache.counters()
    assert list(counters) == ["uvm_cache_stats", "traffic", "hit_rate", "tables"]
    assert counters["tables"] == [{"hits": 3, "misses": 3}, {"hits": 1, "misses": 1}]
    assert counters["traffic"]["host_rows_read"] == 3
    cache.print_uvm_cache_stats(use_local_cache=True)
    assert capsys.readouterr().out == (
        "uvm_cache_stats={'N_called': 1, 'requested_indices': 5.0, 'unique_indices': 4.0, "
        "'unique_misses': 0.0, 'conflict_unique_misses': 0.0, 'conflict_misses': 0.0, "
        "'unique indices / requested indices': 0.8, 'unique misses / requested indices': 0.0}\n"
    )
    cache.reset_uvm_cache_stats()
    cache.reset_cache_states()
    cache.prefetch(INDICES, OFFSETS)
    assert cache.get_uvm_cache_stats().tolist() == [1, 5, 4, 3, 0, 0]


@pytest.mark.parametrize(
    ("options", "sets"),
    [
        ({"policy": "direct", "cache_load_factor": 0.5}, 80),
        ({"policy": "LFU", "cache_sets": 3, "pipeline_depth": 1, "threads": 1}, 3),
        ({"cache_bytes": "4KiB", "device": "cpu", "seed": 1}, 3),
        ({"cache_bytes": 4096, "weights_precision": "fp16", "cache_precision": "fp32"}, 3),
        ({"policy": "adaptive", "staging_bytes": "1KiB", "output_dtype": "fp16"}, 1),
        ({"policy": "lookahead", "lookahead": 2, "staging_bytes": 4096}, 1),
        ({"gather_uvm_cache_stats": False, "pooling": "sum", "optimizer": "none"}, 1),
        # These do not apply, and the program would refuse them.
        ({"learning_rate": 0.5, "eps": 0.1, "stochastic_rounding": True}, 1),
        ({"optimizer": "sgd", "eps": 0.1, "cache_sets": None, "lookahead": None}, 1),
    ],
)
def test_options(options, sets):
    cache = embcache.EmbeddingCache(tables=tables(), max_indices=5, **options)
    assert (cache.cache_sets, cache.lookahead) == (sets, options.get("lookahead") or 0)
    assert cache(INDICES, OFFSETS).tolist() == POOLED


def test_training():
    cache = embcache.EmbeddingCache(
        [(100, 2), (60, 1)], optimizer="rowwise_adagrad", learning_rate=9, eps=1, pooling="mean"
    )
    cache.set_learning_rate(lr=2)
    cache.learning_rate /= 2
    cache(INDICES, OFFSETS)
    cache.backward(
        indices=INDICES,
        offsets=OFFSETS,
        grad_output=np.ones((2, 3), np.float32),
        per_sample_weights=np.full(5, 2, np.float32),
        check=True,
    )
    cache.flush()
    first, second = cache.split_embedding_weights()
    assert (first[1].tolist(), second[3].tolist()) == ([-0.75, -0.75], [-0.5])


def test_select():
    (picked,) = embcache.group_index_select_dim0(
        input_group=tables()[:1], indices_group=[np.array([2, 0])], check=True
    )
    assert picked.tolist() == [[4, 5], [0, 1]]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"policy": "fifo"}, ValueError, "^policy: 'fifo' is not one of direct, lru, lfu"),
        ({"cache_sets": 1, "cache_bytes": 9}, ValueError, "cache_sets and cache_bytes both size"),
        ({"cache_load_factor": 2}, ValueError, "^cache_load_factor: 2 is out of range"),
        ({"lookahead": 2}, ValueError, "^lookahead has no meaning for these policies"),
        ({"sets": 1}, TypeError, "unexpected keyword argument 'sets'"),
    ],
)
def test_refusals(options, error, message):
    with pytest.raises(error, match=message):
        embcache.EmbeddingCache(tables(), **options)
    with pytest.raises(error, match=message):
        embcache.replay(ROWS, **options)


@pytest.fixture
def same_requests(tmp_path):
    """The flags that read ROWS from a file."""
    np.save(tmp_path / "rows.npy", ROWS.reshape(-1, 2))
    return ["--requests", tmp_path / "rows.npy"]


def flags_of(options):
    texts = {k: ",".join(map(str, v)) if isinstance(v, list) else v for k, v in options.items()}
    return [f"--{name}={text}" for name, text in texts.items()]


SHARED_OPTIONS = [
    {"policy": ["direct", "lru"], "cache_load_factor": [0.1, 0.5], "epochs": 2, "iters": 4},
    {"policy": "lookahead", "cache_sets": 1, "lookahead": 2, "staging_bytes": "8KiB", "seed": 3},
    {"policy": "lfu", "cache_bytes": "16KiB", "cache_precision": "fp16", "pipeline_depth": 1},
    {"policy": "lru", "id_map": "mod", "table_rows": [40, 50], "warmup_batches": 1, "threads": 1},
    {"policy": "lru", "embedding_dim": 64, "mixed": True, "table_placements": "host+cache,device"},
    {"policy": "lru", "weights_precision": "fp8", "fp8_exponent_bits": 5, "fp8_exponent_bias": 15},
]


@pytest.mark.parametrize("options", SHARED_OPTIONS)
def test_replay(options, same_requests):
    ours = embcache.replay(batches=iter(ROWS), batch_size=50, **options)
    theirs = printed_by("replay", *same_requests, "--batch-size=50", *flags_of(options))
    assert ours["schema_version"] == 1
    assert len(ours["results"]) == len(theirs["results"]) > 0
    for one, other in zip(ours["results"], theirs["results"]):
        for key in "name backend workload uvm_cache_stats traffic hit_rate tables".split():
            assert one[key] == other[key], key
        for name in options.keys() - {"table_rows"}:
            assert one["config"][name] == other["config"][name], name


@pytest.mark.parametrize("options", SHARED_OPTIONS)
def test_plan(options, same_requests, tmp_path):
    options = options | {"budget": "1MiB", "target_hit_rate": 0.3, "link": "pcie4", "sample": 1}
    ours = embcache.plan(batches=ROWS, batch_size=50, html=tmp_path / "plan.html", **options)
    theirs = printed_by("plan", *same_requests, "--batch-size=50", *flags_of(options))
    for key in "curves", "optima", "link_gb_per_s", "recommendation":
        assert ours[key] == theirs[key], key
    assert (tmp_path / "plan.html").read_text().startswith("<!DOCTYPE html>")


@pytest.mark.parametrize("command", [embcache.replay, embcache.plan])
def test_forms_of_batches(command):
    def hit_rate(batches, **options):
        made = command(batches, policy="lru", cache_sets=1, **options)
        return (made["results"] if "results" in made else made["curves"][0]["points"])[0][
            "hit_rate"
        ]

    columns = {"user": [[1, 2], [1]], "item": [[3, -1], None]}
    assert hit_rate([columns] * 2, columns=["user", "item"]) == 0.5
    assert hit_rate([(INDICES, OFFSETS)] * 2, num_tables=2) == 0.5
    assert hit_rate([(INDICES, OFFSETS)] * 2, table_rows=[100, 60]) == 0.5


def test_analyze_trace():
    path = HERE / "inputs/gpu_trace.json"
    assert embcache.analyze_trace(path=path) == printed_by("trace", "analyze", path)["traces"][0]


def test_torch():
    torch = pytest.importorskip("torch", reason="no PyTorch; docs/testing.md says how to add it")
    from embcache.torch import EmbeddingCache, group_index_select_dim0

    indices, offsets = torch.from_numpy(INDICES), torch.from_numpy(OFFSETS)
    module = EmbeddingCache(tables(), learning_rate=0.5, device=torch.device("cpu"))
    assert repr(module) == "EmbeddingCache(tables=[(100, 2), (60, 1)], cache_sets=1, device='cpu')"
    weights = torch.ones(5, requires_grad=True)
    module.prefetch(indices=indices, offsets=offsets, forward_stream=None, check=True)
    output = module(indices=indices, offsets=offsets, per_sample_weights=weights, check=True)
    output.sum().backward()
    assert (output.tolist(), weights.grad.tolist()) == (POOLED, [5, 9, 5, 3, 0])
    other = EmbeddingCache([(100, 2), (60, 1)])
    assert list(module.state_dict()) == ["weights.0", "weights.1"]
    other.load_state_dict(module.state_dict())
    assert other.split_embedding_weights()[1][3].item() == 2.5
    assert torch.equal(module.get_uvm_cache_stats(), torch.tensor([1, 5, 4, 3, 0, 0]))

    rows = torch.zeros(3, 1, requires_grad=True)
    groups = {"input_group": [rows], "indices_group": [torch.tensor([2, 2])]}
    group_index_select_dim0(**groups, check=True)[0].sum().backward()
    assert rows.grad.tolist() == [[0], [0], [2]]
