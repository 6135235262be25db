"""Outputs and gradients against PyTorch's own, on the CPU and on a GPU."""

import contextlib
import io

import embcache
import pytest
from support import POLICIES, SHAPES, random_batches, whole_weights

# PyTorch sums in another order, and on a GPU in no fixed one.
ANY_ORDER = {"rtol": 1e-5, "atol": 5e-5}


@pytest.fixture
def batches(torch, device):
    torch.manual_seed(0)
    return [[torch.from_numpy(part).to(device) for part in batch] for batch in random_batches(5)]


def embedding_bags(torch, weights, device, mode="sum"):
    return [
        torch.nn.EmbeddingBag.from_pretrained(
            table.to(device, copy=True), freeze=False, mode=mode, include_last_offset=True
        )
        for table in weights
    ]


def pooled_by(torch, bags, indices, offsets, per_sample_weights=None):
    samples = (len(offsets) - 1) // len(bags)
    outputs = []
    for t, bag in enumerate(bags):
        own = offsets[t * samples : (t + 1) * samples + 1]
        part = slice(int(own[0]), int(own[-1]))
        factors = None if per_sample_weights is None else per_sample_weights[part]
        outputs.append(bag(indices[part], own - own[0], factors))
    return torch.cat(outputs, dim=1)


def small_cache(weights, device, **options):
    options = {"cache_sets": 2, "max_indices": 256, "learning_rate": 0.5} | options
    return embcache.torch.EmbeddingCache(weights, device=device, **options)


def step_with_sgd(bags):
    for bag in bags:
        bag.weight.data -= 0.5 * bag.weight.grad
        bag.weight.grad = None


def assert_same_weights(torch, cache, bags):
    cache.flush()
    torch.testing.assert_close(
        cache.split_embedding_weights(), [bag.weight.data.cpu() for bag in bags], **ANY_ORDER
    )


@pytest.mark.parametrize("mode", ["sum", "mean", "weighted"])
@pytest.mark.parametrize("policy", POLICIES)
def test_training_equals_embedding_bag(torch, device, batches, policy, mode):
    weights = [torch.randn(shape) for shape in SHAPES]
    pooling = "mean" if mode == "mean" else "sum"
    cache = small_cache(weights, device, policy=policy, pooling=pooling)
    bags = embedding_bags(torch, weights, device, pooling)
    for indices, offsets in batches:
        ours = theirs = None
        if mode == "weighted":
            ours = torch.rand(len(indices), device=device, requires_grad=True)
            theirs = ours.detach().clone().requires_grad_()
        output = cache(indices.int(), offsets.int(), ours)
        expected = pooled_by(torch, bags, indices, offsets, theirs)
        torch.testing.assert_close(output, expected, **ANY_ORDER)
        gradient = torch.randn_like(output)
        output.backward(gradient)
        expected.backward(gradient)
        step_with_sgd(bags)
        if mode == "weighted":
            torch.testing.assert_close(ours.grad, theirs.grad, **ANY_ORDER)
    assert_same_weights(torch, cache, bags)


def test_rowwise_adagrad_follows_its_formula(torch, device, batches):
    weights = [torch.randn(shape) for shape in SHAPES]
    cache = small_cache(weights, device, optimizer="rowwise_adagrad", eps=1e-3)
    bags = embedding_bags(torch, weights, device)
    momentum = [torch.zeros(rows, 1, device=device) for rows, _ in SHAPES]
    for batch in batches:
        cache(*batch).sum().backward()
        pooled_by(torch, bags, *batch).sum().backward()
        for bag, squares in zip(bags, momentum):
            squares += bag.weight.grad.square().mean(dim=1, keepdim=True)
            bag.weight.grad /= squares.sqrt() + 1e-3
        step_with_sgd(bags)
    assert_same_weights(torch, cache, bags)


def test_frozen_tables_still_give_per_sample_gradients(torch, device):
    table = torch.tensor([[1.0, 2], [3, 4]])
    cache = small_cache([table], device, optimizer="none", pooling="mean")
    indices, offsets = (torch.tensor(part, device=device) for part in ([1, -1, 0], [0, 2, 2, 3]))
    assert not cache(indices, offsets).requires_grad
    factors = torch.ones(3, device=device, requires_grad=True)
    cache(indices, offsets, factors).sum().backward()
    assert factors.grad.tolist() == [3.5, 0, 3]
    cache.flush()
    assert torch.equal(cache.split_embedding_weights()[0], table)


@pytest.mark.parametrize("precision, dtype", [("fp16", "float16"), ("bf16", "bfloat16")])
def test_16_bit_rows_and_outputs(torch, device, batches, precision, dtype):
    exact = list(map(torch.from_numpy, whole_weights()))
    narrow = [table.to(getattr(torch, dtype)) for table in exact]
    cache = small_cache(narrow, device, output_dtype=precision)
    bags = embedding_bags(torch, exact, device)
    output, expected = cache(*batches[0]), pooled_by(torch, bags, *batches[0])
    torch.testing.assert_close(output, expected.to(narrow[0].dtype), rtol=0, atol=0)
    output.sum().backward()
    expected.sum().backward()
    step_with_sgd(bags)
    cache.flush()
    for table, bag in zip(cache.split_embedding_weights(), bags):
        torch.testing.assert_close(table, bag.weight.data.cpu().to(output.dtype), rtol=0, atol=0)


def test_a_saved_state_dict_resumes_training(torch, device, batches):
    def train(cache, some):
        for batch in some:
            cache(*batch).square().sum().backward()

    first = small_cache(whole_weights(), device, optimizer="rowwise_adagrad")
    train(first, batches[:3])
    file = io.BytesIO()
    torch.save(first.state_dict(), file)
    saved = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    second = small_cache(SHAPES, device, optimizer="rowwise_adagrad")
    train(second, batches[:1])
    second.load_state_dict(saved)
    train(first, batches[3:])
    train(second, batches[3:])
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)

    second.load_state_dict(second.state_dict())
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


def test_a_state_dict_is_flat_and_loads_strictly(torch, device, batches):
    def model(tables=SHAPES, **options):
        return torch.nn.ModuleDict({"m": small_cache(tables, device, **options)})

    source = model(whole_weights(), optimizer="rowwise_adagrad")
    saved = {key: value.clone() for key, value in source.state_dict().items()}
    assert list(saved) == [f"m.{name}.{t}" for name in ("weights", "momentum") for t in range(3)]

    target = model(optimizer="rowwise_adagrad")
    for change, message in [
        ({"m.weights.2": torch.ones(1, 20)}, r"m.weights.2 must be of shape \(500, 20\)"),
        ({"m.weights.2": torch.ones(500, 20).byte()}, "m.weights.2 must be torch.float32"),
        ({"m.momentum.0": [0]}, "m.momentum.0 must be a tensor"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            target.load_state_dict(saved | change)
    assert not any(value.any() for value in target.state_dict().values())
    with pytest.raises(RuntimeError, match='Unexpected key.*"m.weights.2"'):
        model(SHAPES[:2]).load_state_dict(saved)
    with pytest.raises(RuntimeError, match='Missing key.*"m.momentum.0"'):
        target.load_state_dict(model().state_dict())

    # What a partial load leaves out keeps its updates, though they were still in the cache.
    for each in source, target:
        each.load_state_dict(saved)
        each["m"](*batches[0]).sum().backward()
    part = {"m.weights.1": torch.ones(SHAPES[1])}
    result = target.load_state_dict({"m.weights.1": part["m.weights.1"].half()}, strict=False)
    assert (set(result.missing_keys), result.unexpected_keys) == (saved.keys() - part.keys(), [])
    torch.testing.assert_close(dict(target.state_dict()), dict(source.state_dict()) | part)


@pytest.fixture
def row_zero(torch, device):
    return torch.tensor([0], device=device), torch.tensor([0, 1], device=device)


def test_requires_grad_freezes_and_thaws_the_tables(torch, device, row_zero):
    cache = small_cache([torch.ones(1, 1)], device)
    parent = torch.nn.Sequential(cache).requires_grad_(False)
    assert not cache(*row_zero).requires_grad
    factors = torch.ones(1, device=device, requires_grad=True)
    cache(*row_zero, factors).sum().backward()
    assert (factors.grad.item(), cache(*row_zero).item()) == (1, 1)

    optimizer = torch.optim.AdamW(parent.requires_grad_().parameters())
    cache(*row_zero).sum().backward()
    assert torch.nn.utils.clip_grad_norm_(parent.parameters(), 1, norm_type="inf") == 0
    optimizer.step()
    assert cache(*row_zero).item() == 0.5


def test_distributed_data_parallel_gets_every_gradient_it_waits_for(torch):
    if not torch.distributed.is_available():
        pytest.skip("this PyTorch has no torch.distributed")
    # A process group with no sockets. It cannot reduce, so a hook does.
    from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=1)
    try:
        model = torch.nn.parallel.DistributedDataParallel(small_cache([(1, 1)], "cpu"))
        model.register_comm_hook(None, noop_hook)
        for step in range(3):
            output = model(torch.tensor([0]), torch.tensor([0, 1]))
            assert output.item() == -0.5 * step
            output.sum().backward()
    finally:
        torch.distributed.destroy_process_group()


def test_a_new_learning_rate_keeps_the_momentum(torch, device, row_zero):
    cache = small_cache([(1, 1)], device, optimizer="rowwise_adagrad")
    (3 * cache(*row_zero)).sum().backward()
    cache.set_learning_rate(10)
    (4 * cache(*row_zero)).sum().backward()
    expected = pytest.approx(-0.5 * 3 / 3 - 10 * 4 / 5)
    assert (cache.learning_rate, cache(*row_zero).item()) == (10, expected)
    cache.learning_rate = 0
    cache(*row_zero).sum().backward()
    assert cache(*row_zero).item() == expected


@pytest.mark.parametrize("pooling", ["sum", "mean"])
def test_the_per_sample_gradient_is_made_in_chunks(torch, device, batches, monkeypatch, pooling):
    cache = small_cache(whole_weights(), device, optimizer="none", pooling=pooling)
    factors = torch.ones(len(batches[0][0]), device=device, requires_grad=True)
    output = cache(*batches[0], factors)
    gradient = torch.randint_like(output, 5)
    whole = torch.autograd.grad(output, factors, gradient, retain_graph=True)

    sizes = []
    lend = embcache._arrays.lend
    monkeypatch.setattr(embcache._arrays, "lend", lambda a: sizes.append(a.numel()) or lend(a))
    monkeypatch.setattr(embcache.torch, "_CHUNK_FLOATS", 100)
    torch.testing.assert_close(torch.autograd.grad(output, factors, gradient), whole)
    assert max(sizes) <= 100


def test_a_second_use_in_one_graph_sees_the_first_update(torch, device, row_zero):
    cache = small_cache([torch.ones(1, 1)], device)
    early, late = (torch.ones(1, device=device, requires_grad=True) for _ in range(2))
    (cache(*row_zero, early) + cache(*row_zero, late)).sum().backward()
    assert sorted([early.grad.item(), late.grad.item()]) == [0.5, 1]


@pytest.mark.parametrize("inference", [False, True])
def test_a_tensor_that_is_refilled_after_its_prefetch_gives_its_new_rows(torch, device, inference):
    cache = small_cache([torch.arange(4.0)[:, None]], device)
    with torch.inference_mode(inference):
        indices, offsets = (torch.tensor(part, device=device) for part in ([1], [0, 1]))
        cache.prefetch(indices, offsets)
        indices.fill_(3)
        assert cache(indices, offsets).item() == 3


def test_a_stamp_follows_writes_and_not_addresses(torch):
    def stamp(tensor):
        return embcache._arrays.stamp_of(embcache._arrays.checked("", tensor, ["int64"]))

    values = torch.arange(8)
    before = stamp(values[:4])
    assert before == stamp(values[:4]) and before[1]
    assert before not in map(stamp, [values[4:], values[::2], values[:3]])
    with torch.inference_mode():
        assert stamp(values[:4]) == before
        values.add_(1)
        assert stamp(values[:4]) != before
        untracked = torch.arange(4)
    assert stamp(untracked) == stamp(untracked) and not stamp(untracked)[1]
    assert len({stamp(torch.from_numpy(values.numpy())) for _ in range(5)}) == 5


def test_a_capturing_stream_is_refused(torch, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
    with pytest.raises(RuntimeError, match="CUDA graph"), embcache._arrays.current_stream("cuda:0"):
        pass


def test_a_refused_capture_leaves_the_cache_usable(torch, gpu):
    values = torch.ones(3, 2, device=gpu)
    rows, offsets = (torch.tensor(part, device=gpu) for part in ([2], [0, 1]))
    cache = small_cache([values], gpu)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        values.add_(1)
        with pytest.raises(RuntimeError, match="CUDA graph"):
            cache(rows, offsets)
        with pytest.raises(RuntimeError, match="CUDA graph"):
            embcache.group_index_select_dim0([values], [rows])
    assert cache(rows, offsets).tolist() == [[1, 1]]


@pytest.mark.parametrize("index_type", ["int32", "int64"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_the_select_and_its_gradient_equal_index_select(torch, device, dtype, index_type):
    torch.manual_seed(0)
    dtype, index_type = getattr(torch, dtype), getattr(torch, index_type)
    shapes = [(30, 64), (7, 3, 5), (12, 40), (9,), (5, 8), (6, 4)]
    leaves = [torch.randn(shape, device=device).to(dtype).requires_grad_() for shape in shapes]
    inputs = [*leaves[:2], leaves[2][:, 3:20], leaves[3], leaves[4].T, leaves[5].detach()]
    indices = [
        torch.randint(len(values), (40 - 8 * g,), dtype=index_type, device=device)
        for g, values in enumerate(inputs)
    ]
    outputs = embcache.torch.group_index_select_dim0(inputs, indices)
    # Through fp32, since that is where our gradients are summed.
    expected = [
        values.float().index_select(0, rows).to(dtype) for values, rows in zip(inputs, indices)
    ]
    torch.testing.assert_close(outputs, expected, rtol=0, atol=0)
    assert [output.requires_grad for output in outputs] == [True] * 5 + [False]

    gradients = [torch.randn_like(output) for output in outputs[:5]]
    torch.testing.assert_close(
        torch.autograd.grad(outputs[:5], leaves[:5], gradients, retain_graph=True),
        torch.autograd.grad(expected[:5], leaves[:5], gradients),
    )
    outputs[0].sum().backward()
    counts = torch.bincount(indices[0], minlength=30)
    assert torch.equal(leaves[0].grad, counts[:, None].expand(30, 64).to(dtype))


def test_tensors_in_give_tensors_out_but_no_gradient_is_dropped(torch, device):
    values = torch.arange(6.0, device=device).view(3, 2)
    rows, offsets = (torch.tensor(part, device=device) for part in ([2, 0], [0, 1, 2]))
    cache = embcache.EmbeddingCache([values], device=device)
    assert torch.equal(cache(rows, offsets), values[rows])
    assert torch.equal(embcache.group_index_select_dim0([values], [rows])[0], values[rows])
    with pytest.raises(ValueError, match=r"input_group\[0\] requires a gradient"):
        embcache.group_index_select_dim0([values.requires_grad_()], [rows])
    with pytest.raises(ValueError, match="per_sample_weights requires a gradient"):
        cache(rows, offsets, torch.ones(2, device=device, requires_grad=True))


def test_a_checked_bad_index_is_named(torch, device):
    values = torch.ones(3, 2, device=device)
    rows, offsets = (torch.tensor(part, device=device) for part in ([2, 3], [0, 2]))
    with pytest.raises(IndexError, match=r"indices\[1\] is 3"):
        small_cache([values], device)(rows, offsets, check=True)
    with pytest.raises(IndexError, match=r"indices_group\[0\]\[1\] is 3"):
        embcache.torch.group_index_select_dim0([values], [rows], check=True)


def test_a_wrong_tensor_is_named(torch, device):
    cache = small_cache([(3, 2)], device)
    rows = torch.tensor([0, 2], device=device)
    with pytest.raises(TypeError, match="indices must be int32 or int64, not float32"):
        cache(rows.float(), rows)
    with pytest.raises(ValueError, match="offsets must be on .* not meta"):
        cache(rows, rows.to("meta"))
    with pytest.raises(TypeError, match="offsets must be a tensor"):
        cache(rows, rows.cpu().numpy())


def test_a_wrong_device_is_named(torch, gpu):
    rows = torch.tensor([0, 2])
    with pytest.raises(ValueError, match=f"indices must be on {gpu}, not cpu"):
        small_cache([(3, 2)], gpu)(rows, rows.to(gpu))
    with pytest.raises(ValueError, match=f"offsets must be on cpu, not {gpu}"):
        small_cache([(3, 2)], "cpu")(rows, rows.to(gpu))
    with pytest.raises(ValueError, match=rf"indices_group\[0\] must be on {gpu}"):
        embcache.group_index_select_dim0([torch.ones(3, device=gpu)], [rows])


def test_an_unchecked_bad_index_on_a_gpu_gives_zeros(torch, gpu):
    values = torch.ones(3, 2, device=gpu)
    rows, offsets = (torch.tensor(part, device=gpu) for part in ([2, 3], [0, 1, 2]))
    assert small_cache([values], gpu)(rows, offsets).tolist() == [[1, 1], [0, 0]]
    assert embcache.group_index_select_dim0([values], [rows])[0].tolist() == [[1, 1], [0, 0]]


def test_work_follows_the_current_stream(torch, gpu):
    values = torch.arange(6.0, device=gpu).view(3, 2)
    cache = embcache.EmbeddingCache([values], device=gpu)
    rows = torch.zeros(2, dtype=torch.int64, device=gpu)
    offsets = torch.arange(3, device=gpu)
    torch.cuda.synchronize()
    # On any other stream, the work would read the indices before they change.
    with torch.cuda.stream(torch.cuda.Stream()):
        for row in 1, 2:
            torch.cuda._sleep(100_000_000)
            rows.fill_(row)
            assert cache(rows, offsets).tolist() == [values[row].tolist()] * 2
            torch.cuda._sleep(100_000_000)
            rows.fill_(row - 1)
            (selected,) = embcache.group_index_select_dim0([values], [rows])
            assert selected.tolist() == [values[row - 1].tolist()] * 2


@pytest.mark.parametrize("policy", POLICIES)
def test_prefetching_a_batch_ahead_changes_no_result(torch, device, batches, policy):
    weights = list(map(torch.from_numpy, whole_weights()))
    cache = small_cache(weights, device, policy=policy, pipeline_depth=1)
    bags = embedding_bags(torch, weights, device)
    side = None if device == "cpu" else torch.cuda.Stream()

    def prefetch(batch):
        if side is None:
            return cache.prefetch(*batch)
        forward_stream = torch.cuda.current_stream()
        side.wait_stream(forward_stream)
        with torch.cuda.stream(side):
            torch.cuda._sleep(10_000_000)
            cache.prefetch(*batch, forward_stream=forward_stream)

    prefetch(batches[0])
    for i, batch in enumerate(batches):
        output = cache(*batch)
        if i + 1 < len(batches):
            prefetch(batches[i + 1])
        output.sum().backward()
        expected = pooled_by(torch, bags, *batch)
        expected.sum().backward()
        step_with_sgd(bags)
        assert torch.equal(output, expected)
    assert_same_weights(torch, cache, bags)
    assert cache.get_uvm_cache_stats()[embcache.UVMCacheStatsIndex.num_calls] == len(batches)
