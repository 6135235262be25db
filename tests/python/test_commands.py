"""replay and plan over iterables, against the program over the same requests in a file."""

import signal

import embcache
import numpy as np
import pytest
from support import DATA, POLICIES, TABLE_ROWS, log_lines, logged_batches, run_program

LOG = "skewed_three_tables.tsv"
ROWS = TABLE_ROWS[LOG]
FLAGS = ["--requests", DATA / LOG, "--columns", "t0,t1,t2", "--id-map", "raw"]
FLAGS += ["--table-rows", "900,40,2500"]
IDS = np.random.default_rng(0).integers(50, size=(40, 2))


def outcome(report):
    names = "name", "workload", "uvm_cache_stats", "traffic", "tables"
    return [{name: result[name] for name in names} for result in report["results"]]


def replayed(batches, **options):
    return outcome(embcache.replay(batches, cache_sets=1, **options))


def test_replay_of_a_generator_equals_the_programs():
    once = (batch for batch in logged_batches(LOG, np.int32))
    report = embcache.replay(
        once, table_rows=ROWS, policy=POLICIES, cache_sets=[3, 16], warmup_batches=5
    )
    sweep = ["--policy", ",".join(POLICIES), "--cache-sets", "3,16", "--warmup-batches", 5]
    expected = run_program("replay", *FLAGS, "--batch-size", 1, *sweep)
    assert len(report["results"]) == 10
    assert outcome(report) == outcome(expected)
    assert report.keys() == expected.keys()


def test_plan_of_a_generator_equals_the_programs(tmp_path):
    page = tmp_path / "new folder" / "plan.html"
    once = (dict(zip(["t0", "t1", "t2"], ([bag] for bag in bags))) for bags in log_lines(LOG))
    made = embcache.plan(
        once, columns=["t0", "t1", "t2"], table_rows=ROWS, batch_size=4, budget="128KiB", html=page
    )
    expected = run_program("plan", *FLAGS, "--batch-size", 4, "--budget", "128KiB")
    assert made["recommendation"]
    for name in "config", "context":
        made.pop(name, None)
        expected.pop(name, None)
    assert made == expected
    assert "</html>" in page.read_text()


@pytest.mark.parametrize(
    "form, options",
    [
        (lambda ids: ids, {}),
        (lambda ids: ids.astype(">u2")[:, :, None], {}),
        (lambda ids: [ids.T.ravel().tolist(), range(21), None], {"num_tables": 2}),
        (lambda ids: {"b": ids[:, 1:], "a": ids[:, 0].tolist()}, {"columns": ["a", "b"]}),
    ],
)
def test_the_forms_of_a_batch_agree(form, options):
    flat = [(ids.T.ravel(), np.arange(21)) for ids in np.split(IDS, 4)]
    assert replayed(map(form, np.split(IDS, 4)), **options) == replayed(flat, num_tables=2)


def test_a_data_loader_feeds_replay(torch):
    from torch.utils.data import DataLoader, TensorDataset

    ids = torch.from_numpy(IDS)
    expected = replayed([IDS], batch_size=16)
    assert replayed(DataLoader(ids, batch_size=16)) == expected
    assert replayed(DataLoader(TensorDataset(*ids.T), batch_size=16), columns=[0, 1]) == expected


def test_a_parquet_reader_feeds_replay(tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet", reason="no PyArrow")
    import pyarrow

    table = pyarrow.table({"user": [4, None, 4, 1], "items": [[1, 2], [], None, [2, 3, 2]]})
    parquet.write_table(table, tmp_path / "log.parquet")
    batches = parquet.ParquetFile(tmp_path / "log.parquet").iter_batches(batch_size=3)
    flat = [([4, 4, 1, 2], [0, 1, 1, 2, 4, 4, 4]), ([1, 2, 3, 2], [0, 1, 4])]
    expected = replayed(flat, num_tables=2)
    assert replayed(batches, columns=["user", "items"]) == expected
    assert replayed([table[:3], table[3:]], columns=["user", "items"]) == expected


def test_hashes_become_rows():
    hashes = np.array([2**64 - 1, 2**63, 2**64 - 1], np.uint64)
    assert replayed([hashes], id_map="dense") == replayed([np.array([0, 1, 0])])
    assert replayed([hashes], id_map="mod", table_rows=10) == replayed(
        [np.array([5, 8, 5])], table_rows=10
    )
    with pytest.raises(IndexError, match=str(2**64 - 1)):
        replayed([hashes])


@pytest.mark.parametrize("command", [embcache.replay, embcache.plan])
class TestBothCommands:
    @pytest.mark.parametrize("error", [ValueError("--own-text"), KeyboardInterrupt()])
    def test_the_iterables_exception_passes_as_it_is(self, command, error):
        def batches():
            yield IDS
            raise error

        with pytest.raises(type(error)) as caught:
            command(batches())
        assert caught.value is error

    @pytest.mark.parametrize(
        "options, error, message",
        [
            ({"polcy": "lru"}, TypeError, "unexpected keyword argument 'polcy'"),
            ({"policy": "fifo"}, ValueError, "^policy"),
            ({"policy": []}, ValueError, "^policy"),
            ({"warmup_batches": -1}, ValueError, "^warmup_batches"),
            ({"columns": "a"}, TypeError, "^columns must be a list"),
        ],
    )
    def test_a_bad_option_is_refused_before_a_batch_is_taken(
        self, command, options, error, message
    ):
        batches = iter([IDS])
        with pytest.raises(error, match=message):
            command(batches, **options)
        assert next(batches) is IDS

    @pytest.mark.parametrize(
        "batches, options, error, message",
        [
            ([], {}, ValueError, "batches is empty"),
            ("log.csv", {}, TypeError, "batches must be an iterable of batches"),
            ([IDS[:0]], {}, ValueError, "batches holds no indices"),
            ([IDS, IDS / 2], {}, TypeError, r"batches\[1\]: the array must hold integers"),
            ([IDS, IDS[:, :1]], {}, ValueError, r"batches\[1\]: expected 2 tables, not 1"),
            ([IDS], {"table_rows": [50, 9]}, IndexError, r"batches\[0\]: table 1: .* table_rows"),
            ([([1], [0, 1])], {}, ValueError, r"batches\[0\]: .* needs num_tables"),
            ([([1], [0, 2])], {"num_tables": 1}, ValueError, r"batches\[0\]: offsets must end"),
            ([{"a": [1]}], {}, TypeError, "give columns"),
            ([{"a": [1]}], {"columns": ["b"]}, ValueError, "there is no column 'b'"),
            ([IDS], {"warmup_batches": 1}, ValueError, "^warmup_batches 1 leaves nothing"),
        ],
    )
    def test_a_bad_batch_is_named(self, command, batches, options, error, message):
        with pytest.raises(error, match=message):
            command(batches, **options)


@pytest.fixture
def then_ctrl_c():
    """Batches whose end starts a timer, so that the signal comes while C++ is at work."""

    def batches():
        yield np.arange(100_000)
        signal.setitimer(signal.ITIMER_REAL, 0.05)

    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    yield batches()
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, before)


def test_ctrl_c_ends_a_replay(then_ctrl_c):
    with pytest.raises(KeyboardInterrupt):
        # Too much work to finish before pytest.ini's time limit.
        embcache.replay(then_ctrl_c, epochs=20_000, cache_sets=range(1, 4), policy=POLICIES)


def test_ctrl_c_ends_a_plan(then_ctrl_c, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        embcache.plan(then_ctrl_c, epochs=100, html=tmp_path / "plan.html")
    assert not list(tmp_path.iterdir())
