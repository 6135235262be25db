"""Outputs and gradients against PyTorch's own, on the CPU and on a GPU."""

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
    with pytest.raises(ValueError, match="state_dict has weights"):
        small_cache(SHAPES[:2], device).load_state_dict(saved)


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
