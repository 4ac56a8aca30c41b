"""Each CPU kernel against its plain version, and what a training step may do on a GPU."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

from pipeline.compute.tensor_threads import using_cores
from pipeline.config.params import Model
from pipeline.errors import UserError
from pipeline.learning.data import clips as clips_module
from pipeline.learning.data.clips import Clips, Rows
from pipeline.learning.kernels import distances, linear, pooling
from pipeline.learning.methods import METHODS, find_method
from pipeline.learning.methods.base import NetworkMethod, Setup
from pipeline.learning.methods.supervised import Supervised
from pipeline.learning.models.embedding import ActionModifiers
from pipeline.learning.models.inputs import StreamLayout
from tests.learning.test_learning import SETTINGS, TRAIN, task_data
from tests.learning.test_losses import VOCABULARY


def random_case(lengths, width=8, dropout=0.0):
    """Returns a model, clips of these lengths in seconds, and 40 rows."""
    torch.manual_seed(sum(lengths))
    settings = Model(width=12, heads=4, dropout=dropout, inputs="raw")
    model = ActionModifiers(VOCABULARY, {"s": width}, settings)
    model.action_vectors.normal_()
    model.modifiers.data.normal_()
    clips = Clips.end_to_end(model.layout(torch.randn(sum(lengths), width)), torch.tensor(lengths))
    rows = Rows(*(torch.randint(n, [40]) for n in (len(lengths), 2, 4)))
    return model, clips, rows


def with_gradients(model, loss):
    model.zero_grad()
    loss.backward()
    named = model.named_parameters()
    return {"loss": loss} | {name: p.grad for name, p in named if p.grad is not None}


def output_and_gradients(output, inputs):
    """Half of the output's gradient is zero, as it is for triplets that meet their margin."""
    grad_output = torch.randn(output.shape, generator=torch.Generator().manual_seed(0)).relu()
    return output, torch.autograd.grad(output, inputs, grad_output)


@pytest.fixture(scope="module", autouse=True)
def small_parts():
    """Makes the kernels divide these small cases as they divide large ones."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pooling, "CHANNELS_PER_CHUNK", 32)
        patch.setattr(pooling, "MIN_CHANNELS_PER_PART", 16)
        patch.setattr(distances, "MIN_PRODUCTS_PER_PART", 100)
        patch.setattr(distances, "MIN_CHANNELS_PER_PART", 3)
        patch.setattr(linear, "MIN_PRODUCTS_PER_PART", 100)
        patch.setattr(linear, "MIN_ROWS_PER_PART", 3)
        patch.setattr(linear, "MIN_PRODUCTS_FOR_ONEDNN", 200)
        yield


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.integers(1, 70))
def test_fused_pooling_equals_plain_pooling(lengths, width):
    model, clips, rows = random_case(lengths, width)
    batch = clips.batch(rows)
    queries = torch.randn(2, 4, 3, requires_grad=True)
    masks = 2.0 * torch.randint(2, (2, len(batch.seconds), 4))
    trained = [queries, model.key.weight, model.value.weight, model.value.bias]
    results = []
    for pool in (pooling.attention_pool, pooling.plain_attention_pool):
        first, last = pool(batch.seconds, batch.action, queries, model.key, model.value, masks)
        results.append((first, output_and_gradients(last, trained)))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@given(st.integers(1, 30), st.integers(1, 9), st.integers(1, 70))
def test_fused_distances_equal_plain_distances(clips, k, width):
    torch.manual_seed(0)
    video, table = torch.randn(clips, width), torch.randn(7, width)
    index = torch.randint(7, (clips, k))
    video[0] = table[index[0, 0]]  # A distance of zero must have a gradient of zero, not NaN.
    trained = [video.requires_grad_(), table.requires_grad_()]
    fused = output_and_gradients(distances.distances(video, table, index), trained)
    plain = output_and_gradients(distances.plain_distances(video, table, index), trained)
    torch.testing.assert_close(fused, plain)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 40), st.booleans())
def test_the_split_linear_layer_equals_torchs(rows, channels, outputs, has_bias):
    torch.manual_seed(0)
    trained = [torch.randn(rows, channels), torch.randn(outputs, channels)]
    if has_bias:
        trained.append(torch.randn(outputs))
    trained = [tensor.requires_grad_() for tensor in trained]
    split = output_and_gradients(linear.linear(*trained), trained)
    plain = output_and_gradients(functional.linear(*trained), trained)
    torch.testing.assert_close(split, plain)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 40), st.booleans(), st.booleans())
def test_a_product_takes_any_layout(rows, inner, columns, is_transposed, has_gaps):
    def factor(height, width):
        whole = torch.randn(
            (width, height + has_gaps) if is_transposed else (height, width + has_gaps)
        )
        return (whole.T if is_transposed else whole)[:height, :width]

    torch.manual_seed(0)
    left, right = factor(rows, inner), factor(inner, columns)
    torch.testing.assert_close(linear.product(left, right), left @ right)


def test_results_do_not_depend_on_the_number_of_cores():
    results = []
    for cores in (1, 2, 3):
        model, clips, rows = random_case([30, 7, 12], width=200, dropout=0.1)
        with using_cores(cores):
            method = Supervised(model, SETTINGS)
            loss = method.labelled_loss(clips.batch(rows), model.text_for_step())
            results.append(with_gradients(model, loss))
    for other in results[1:]:
        torch.testing.assert_close(other, results[0], atol=0, rtol=0)


def test_a_prefetched_table_gives_the_same_batches(tmp_path, monkeypatch):
    model, clips, rows = random_case([700, 1, 333], width=12)
    (tmp_path / "table").write_bytes(clips.seconds.numpy().tobytes())
    monkeypatch.setattr(clips_module, "PREFETCH_ABOVE_BYTES", 0)
    mapped = Clips.mapped(tmp_path / "table", (4, 3), clips.length, draws=1)
    assert mapped.file
    assert torch.equal(model.embed(mapped.batch(rows)), model.embed(clips.batch(rows)))


def test_standardising_in_blocks_and_values_beyond_float16():
    torch.manual_seed(0)
    seconds = 1e6 + 1e4 * torch.randn(50, 3)
    layout = StreamLayout([3], 1, standardise=True)
    layout.measure(seconds.split(7))
    deviation, mean = torch.std_mean(layout(seconds).float(), dim=0, correction=0)
    assert [*deviation[0], *mean[0]] == pytest.approx([1, 1, 1, 0, 0, 0], abs=1e-3)
    assert layout(1e9 * seconds).isfinite().all()
    with pytest.raises(UserError, match=r"Set model\.inputs to standardised"):
        StreamLayout([3], 1, standardise=False)(seconds)


class SegmentReduceOnMeta(TorchDispatchMode):
    """Supplies the shape of `segment_reduce`, which torch lacks on the meta device."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation is torch.ops.aten.segment_reduce.default:
            assert kwargs["unsafe"]
            return args[0].new_empty(len(kwargs["lengths"]), *args[0].shape[1:])
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize("name", [n for n in METHODS if issubclass(METHODS[n], NetworkMethod)])
def test_no_step_reads_a_value_from_the_device(tmp_path, name):
    """The meta device has no values, so code that would wait for a GPU raises an error on it."""
    meta = torch.device("meta")
    data = task_data(tmp_path)
    rows = data.regimes["40%"]
    streams = {"a": 10}
    model_settings = Model(width=8, heads=4, dropout=0.1, inputs="raw")
    warm_up = ActionModifiers(data.vocabulary, streams, model_settings)
    clips = data.features.laid_out(("a",), None, warm_up.layout, tmp_path).on(meta)
    settings = find_method(name, TRAIN).settings
    setup = Setup(
        data.vocabulary, streams, data.words, rows["labelled"], SETTINGS, settings, warm_up
    )
    method = METHODS[name].create(setup).to(meta)
    with SegmentReduceOnMeta():
        for epoch in range(2):
            uses_action_only = method.start_epoch(epoch)
            text = method.model.text_for_step()
            loss = method.labelled_loss(clips.batch(rows["labelled"]), text)
            if uses_action_only:
                action_only = method.action_only_loss(
                    lambda _: clips.batch(rows["action_only"]), text
                )
                loss = loss + action_only
            loss.backward()
    assert method.model.value.weight.grad.is_meta
    with pytest.raises(RuntimeError, match="meta"):
        loss.item()
