"""The rows of scripts/peers --gpu on the CPU back end, with the schemas of FBGEMM's libraries."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

torch = pytest.importorskip("torch")
embcache = pytest.importorskip("embcache")

from peers.contest import ContestError  # noqa: E402
from peers.figures import OURS  # noqa: E402
from peers.gpu import clock, contest, fbgemm_cache, stand_ins, worker  # noqa: E402
from peers.gpu.rows import ROWS  # noqa: E402

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fbgemm")
    done = subprocess.run(
        [ROOT / "scripts" / "fbgemm-libraries", folder], capture_output=True, text=True
    )
    if done.returncode != 0:
        pytest.skip(done.stderr.strip())
    subprocess.run(["tar", "-xf", "fbgemm.tar.xz"], cwd=folder, check=True)
    worker.start(folder, rehearse=True)
    yield folder
    for library in folder.iterdir():
        library.unlink()  # 130 MB, and pytest keeps its last three folders.


@pytest.fixture
def make(libraries):
    torch.manual_seed(1)
    return lambda row: worker.make_contest(row, has_modules=False, rehearse=True)


@pytest.mark.parametrize("row", ROWS)
def test_each_row_agrees_with_its_peers_and_has_no_times(row, libraries):
    result = worker.measure(row, has_modules=False, rehearse=True, seed=1)
    assert result["peers"] and not {"time_us", "ratio"} & result.keys()
    if row.startswith("prefetch"):
        assert result["rows_evicted"] > 0
        assert (result["hit_rate"] == 0.99) == (row == "prefetch_lru_99")


def run_command(*flags):
    path = os.pathsep.join([str(ROOT / "bench"), *sys.path])
    command = [sys.executable, "-B", "-m", "peers", "--gpu", "--json", "-", *flags]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": path}
    )
    return done.returncode, json.loads(done.stdout), done.stderr


def test_the_command_says_that_it_rehearsed(libraries):
    status, found, text = run_command("--rehearse", "--libraries", libraries, "--only", "forward")
    assert (status, found["context"]["gpu"]) == (0, None)
    assert found["results"] == [
        {"row": "forward", "backend": "cpu", "verified": True, "peers": ["torch embedding_bag"]}
    ]
    assert "A rehearsal on the CPU" in text


def test_a_missing_gpu_or_library_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ContestError, match="finds no GPU"):
        worker.start(tmp_path, rehearse=False)
    with pytest.raises(ContestError, match="lacks asmjit.so"):
        worker.start(tmp_path, rehearse=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cache_hash_size_cumsum": 0}, "cache_hash_size_cumsum"),
        ({"total_cache_hash_size": "many"}, "total_cache_hash_size"),
        ({"D_offsets": torch.tensor([0, 8, 16])}, "type or layout of D_offsets"),
    ],
)
def test_a_call_that_fbgemm_would_refuse_is_refused(make, change, message):
    current = make("prefetch_lru")
    current.timed.theirs._arguments |= change
    with pytest.raises((RuntimeError, ContestError), match=message):
        current.next_round()[current.peer]()


def test_managed_memory_is_refused(libraries):
    assert fbgemm_cache._host_mapped(torch.ones(3, 8)).data_ptr() % 4096 == 0
    with pytest.raises(ContestError, match="managed"):
        torch.ops.fbgemm.new_unified_tensor(torch.empty(1), [8], False)


def test_slots_are_read_only_after_a_prefetch_and_within_its_room():
    cache = embcache.EmbeddingCache([(10, 4)], policy="direct", cache_sets=1, max_indices=3)
    slots = torch.full((4,), 9, dtype=torch.int32).numpy()
    with pytest.raises(RuntimeError, match="nothing has been prefetched"):
        cache._core.read_slots(slots[:3], 0)
    cache.prefetch(torch.tensor([5, 6, 5]), torch.tensor([0, 3]))
    with pytest.raises(ValueError, match="slots for 3 indices"):
        cache._core.read_slots(slots, 0)
    cache._core.read_slots(slots[:3], 0)
    assert slots.tolist() == [0, -1, 0, 9]


def outputs_of_a_round(current):
    return {name: turn() for name, turn in current.next_round().items()}


def used_row(current, slots):
    return current.timed.theirs.rows[slots[slots >= 0][0]]


def our_weights(cache):
    return torch.from_numpy(cache.cache.split_embedding_weights()[0])


SELECT = "fbgemm group_index_select_dim0"
# Each spoils a round that has run, given the contest and the turns' outputs.
FAULTS = [
    ("prefetch_lru", "slots against FBGEMM's", lambda c, o: o[c.peer][:1].fill_(-1)),
    ("prefetch_lfu", "rows in FBGEMM's cache", lambda c, o: used_row(c, o[c.peer]).add_(1)),
    ("prefetch_direct", "slots that embcache uses", lambda c, o: o[c.peer][:50].fill_(-1)),
    ("prefetch_direct", "embcache's output", lambda c, o: our_weights(c.timed.ours).add_(1)),
    ("select_forward", "embcache's output", lambda c, o: c.outputs[-1, -1, -1:].add_(1)),
    ("select_forward", "FBGEMM's output", lambda c, o: o[SELECT][2].add_(1)),
    ("select_backward", "embcache's gradient", lambda c, o: c.sums[-1, -1].fill_(torch.nan)),
    ("select_backward", "FBGEMM's gradient", lambda c, o: o[SELECT][-1].add_(1)),
    ("forward_ci", "output of embcache", lambda c, o: o[OURS][0, :1].add_(1)),
    ("forward", "output of torch", lambda c, o: o["torch embedding_bag"][0].add_(1)),
    ("backward", "gradient of torch", lambda c, o: o["torch embedding_bag"].add_(1)),
    ("backward", "weights of embcache", lambda c, o: c.weights[-1, -1:].add_(0.001)),
    ("backward_ci", "weights of embcache", lambda c, o: c.weights[0, :1].fill_(torch.nan)),
]


@pytest.mark.parametrize(("row", "message", "spoil"), FAULTS)
def test_a_difference_fails_the_row(make, row, message, spoil):
    current = make(row)
    outputs = outputs_of_a_round(current)
    spoil(current, outputs)
    with pytest.raises(ContestError, match=message):
        current.check(outputs)
        current.finish()


@pytest.mark.parametrize(
    "row", ["prefetch_lru", "select_forward", "select_backward", "backward_ci"]
)
def test_a_turn_of_ours_that_does_nothing_fails_the_row(make, row):
    current = make(row)
    current.check(outputs_of_a_round(current))
    turns = current.next_round() | {OURS: lambda: None}
    with pytest.raises(ContestError, match="embcache"):
        current.check({name: turn() for name, turn in turns.items()})
        current.finish()


@pytest.mark.parametrize(
    ("row", "counter"), [("prefetch_lru", 3), ("prefetch_lfu", 5), ("prefetch_direct", 4)]
)
def test_a_different_counter_fails_the_row(make, monkeypatch, row, counter):
    current, count = make(row), stand_ins._count
    monkeypatch.setattr(
        stand_ins, "_count", lambda call, n: count(call, [n[i] + (i == counter) for i in range(6)])
    )
    with pytest.raises(ContestError, match="embcache counted"):
        current.check(outputs_of_a_round(current))


def test_training_without_write_backs_fails_the_row(make, monkeypatch):
    monkeypatch.setattr("peers.gpu.our_cache.OurCache.mark_dirty", lambda self: None)
    current = make("prefetch_lru")
    current.check(outputs_of_a_round(current))
    with pytest.raises(ContestError, match="wrote back 0 of"):
        current.finish()


def test_every_round_is_drawn_and_checked_and_the_order_alternates():
    log = []
    logged = SimpleNamespace(
        next_round=lambda: {name: lambda name=name: log.append(name) for name in "ab"},
        check=lambda outputs: log.append("."),
    )
    laps = contest.run(logged, clock.untimed, 2)
    assert "".join(log) == "ab.ba.ab.ba.ab."
    assert [len(own) for own in laps.values()] == [2, 2]


def test_the_clock_holds_and_flushes_outside_its_events_and_notices_gaps(monkeypatch):
    log, started_early = [], iter([True, False])

    def event(enable_timing):
        return SimpleNamespace(
            record=lambda: log.append("event"),
            query=lambda: log.append("query") or next(started_early),
            synchronize=lambda: log.append("wait"),
            elapsed_time=lambda end: 2.0,
        )

    cuda = SimpleNamespace(
        Event=event,
        _sleep=log.append,
        get_device_properties=lambda device: SimpleNamespace(L2_cache_size=50),
    )
    monkeypatch.setattr(torch, "cuda", cuda)
    timer = clock.GpuClock("cpu")
    assert timer.flush.nbytes == 100
    timer.flush = SimpleNamespace(zero_=lambda: log.append("flush"))
    found = [timer(lambda: log.append("turn") or 7) for _ in range(2)]
    assert found == [((0.002, True), 7), ((0.002, False), 7)]
    lap = ["flush", "event", "turn", "event", "query", "wait"]
    assert log == [clock.FIRST_HOLD_CYCLES, *lap, 2 * clock.FIRST_HOLD_CYCLES, *lap]
