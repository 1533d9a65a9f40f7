#include <map>

#include "weft/ops/dense/dense.h"
#include "weft/ops/elementwise/elementwise.h"
#include "weft/ops/embedding/embedding.h"
#include "weft/ops/image/convolution.h"
#include "weft/ops/image/max_pool.h"
#include "weft/ops/interaction/interaction.h"
#include "weft/ops/loss/loss.h"
#include "weft/runtime/profiler.h"
#include "weft/tests/ops/devices.h"

// What the ops promise besides their results: errors, costs and choices.
namespace weft::test {
namespace {

struct OnCpu {
  Tensor matrix(u64 rows, u64 columns) const { return zeros(device, rows, columns); }

  std::shared_ptr<Device> owner = open_device("cpu");
  Device& device = *owner;
};

struct EventLog final : Profiler {
  void add(const ProfileEvent& event) override { events[event.name] = event; }
  std::map<std::string_view, ProfileEvent> events;
};

/// Makes each field's ids go round `distinct` rows.
void commit_cycles(IdBatch& batch, u32 distinct) {
  for (u32 field = 0; field < batch.shape().fields.size(); ++field) {
    for (u32 i = 0; i < batch.max_samples(); ++i) batch.ids(field)[i] = i % distinct;
  }
  batch.commit(batch.max_samples());
}

IdShape one_field_for_each(u32 tables, u64 rows) {
  IdShape shape{std::vector<u64>(tables, rows)};
  for (u32 table = 0; table < tables; ++table) shape.fields.push_back({table});
  return shape;
}

}  // namespace

TEST_CASE_FIXTURE(OnCpu, "dense ops name themselves and the shapes that do not fit") {
  const Tensor a = matrix(2, 3);
  const Tensor b = matrix(3, 4);
  const Tensor c = matrix(2, 4);
  CHECK_FAILS_WITH(matmul(device, a, c, c), "matmul: cannot multiply 2x3 by 2x4");
  CHECK_FAILS_WITH(matmul(device, a, b, c, {.transpose_b = true}), "multiply 2x3 by 4x3");
  CHECK_FAILS_WITH(matmul(device, a, b, b), "matmul: the result is 3x4, not 2x4");
  CHECK_FAILS_WITH(matmul(device, a, b, {}), "matmul: the result is absent");
  CHECK_FAILS_WITH(matmul(device, matrix(0, 3), b, c), "0x3 by 3x4 has a dimension outside");
  CHECK_FAILS_WITH(matmul(device, a, b, c, {.bias = c}), "the bias is 2x4, not 1x4");
  CHECK_FAILS_WITH(matmul(device, a, b, c, {.mask = a}), "the mask is 2x3, not 2x4");
  CHECK_FAILS_WITH(column_sums(device, a, c, b), "column_sums: the result is 2x4, not 1x3");
  CHECK_FAILS_WITH(column_sums(device, a, matrix(1, 3), matrix(1, 2)), "the scratch is 1x2");
  CHECK_FAILS_WITH(scale_add(device, 1, a, 0, c), "scale_add: y is 2x4, not 2x3");
  CHECK_FAILS_WITH(multiply_add(device, a, a, c, a), "multiply_add: the addend is 2x4, not 2x3");
  CHECK_FAILS_WITH(relu_backward(device, a, b), "relu_backward: the gradient is 3x4, not 2x3");
  CHECK_FAILS_WITH(dropout(device, a, a, 1, 0, c), "below 1, not 1");
  CHECK_FAILS_WITH(dropout(device, a, a, 0.5F, 0, matrix(1, 1)), "dropout: the control is 1x1");
  CHECK_FAILS_WITH(piecewise_linear(device, a, c), "2x4 is not a whole number of pieces");
  CHECK_FAILS_WITH(pair_products(device, c, 3, a), "pair_products: a row of 2x4");
  CHECK_FAILS_WITH(pair_dots(device, c, 0, a), "vectors of 0 elements");
  CHECK_FAILS_WITH(pair_dots(device, c, 1, a), "pair_dots: y is 2x3, not 2x6");
  CHECK_FAILS_WITH(pair_dots_backward(device, a, 1, a, c, false), "x's gradient is 2x4, not 2x3");
}

TEST_CASE_FIXTURE(OnCpu, "image ops name the shapes that do not fit") {
  CHECK_FAILS_WITH(convolution_scratch({{0, 4, 1}, {3}, 2}, 1), "an image of 0x4x1 is empty");
  CHECK_FAILS_WITH(convolution_scratch({{2, 4, 1}, {3}, 2}, 1), "3 does not fit an image of 2x4");
  CHECK_FAILS_WITH(convolution_scratch({{4, 4, 1}, {3, 0}, 2}, 1), "the stride must be");
  CHECK_FAILS_WITH(convolution_scratch({{4, 4, 1}, {3, 1, 3}, 2}, 1), "not 3 with padding 3");
  CHECK_FAILS_WITH(convolution_scratch({{4, 4, 1}, {3}, 0}, 1), "at least one filter");
  CHECK_FAILS_WITH(convolution_scratch({{4096, 4096, 64}, {3}, 2}, 1), "over 2^31 elements");

  const Convolution shape{{4, 4, 1}, {3}, 2};
  const Tensor x = matrix(3, 16);
  const Tensor w = matrix(9, 2);
  const Tensor y = matrix(3, 8);
  const Tensor scratch = matrix(1, convolution_scratch(shape, 3));
  CHECK_FAILS_WITH(convolve(device, shape, y, w, {}, false, y, scratch), "x is 3x8, not 3x16");
  CHECK_FAILS_WITH(convolve(device, shape, x, y, {}, false, y, scratch), "is 3x8, not 9x2");
  CHECK_FAILS_WITH(convolve(device, shape, x, w, {}, false, y, w), "the scratch is 9x2");
  CHECK_FAILS_WITH(convolve(device, shape, x, w, {}, false, x.slice_columns(0, 8), scratch),
                   "y must be contiguous");
  CHECK_FAILS_WITH(convolve_backward(device, shape, x, w, y, {w}, scratch),
                   "the bias gradient is absent");
  CHECK_FAILS_WITH(max_pool(device, {{4, 4, 1}}, x, y, y), "max_pool: y is 3x8, not 3x4");
  CHECK_FAILS_WITH(max_pool(device, {{1, 16, 1}}, x, y, y), "2 does not fit an image of 1x16");
}

TEST_CASE_FIXTURE(OnCpu, "the loss and the optimiser name the shapes that do not fit") {
  const Tensor wide = matrix(300, 2);
  const Tensor column = matrix(300, 1);
  const Tensor control = matrix(1, 4);
  CHECK_FAILS_WITH(loss(device, LossKind::logistic, wide, column, {}, control, wide, wide),
                   "loss: the outputs are 300x2");
  CHECK_FAILS_WITH(
      loss(device, LossKind::softmax, wide, wide.slice_columns(0, 1), {}, control, wide, wide),
      "targets must be contiguous");
  CHECK_FAILS_WITH(loss(device, LossKind::softmax, wide, column, {}, control, wide, column),
                   "the history is 300x1, but 300 samples need 2 columns");
  CHECK_FAILS_WITH(update_dense(device, {}, control, wide, column, column, {}),
                   "update_dense: the gradient is 300x2, not 300 elements");
  CHECK_FAILS_WITH(update_dense(device, {OptimizerKind::adam}, control, wide, wide, wide, {}),
                   "the second state is absent");
  CHECK_FAILS_WITH(square_sums(device, wide, column), "is 300x1, not 256 elements");
  CHECK_FAILS_WITH(clip_gradients(device, column, 0, control), "must be positive, not 0");
  CHECK_FAILS_WITH(clip_gradients(device, column, 1, wide), "the controls are 300x2");
}

TEST_CASE_FIXTURE(OnCpu, "an embedding refuses tables, shapes and calls that do not fit") {
  IdBatch batch(device, one_field_for_each(2, 5), 3);
  const Tables tables(device, {{5, 2}, {5, 4}});
  CHECK_FAILS_WITH(Embedding(device, batch, Tables(device, {{5, 2}})), "ids for 2 tables, not 1");
  CHECK_FAILS_WITH(Embedding(device, batch, Tables(device, {{5, 2}, {4, 2}})),
                   "table 1 has 4 rows, but the batch has ids for 5");
  CHECK_FAILS_WITH(Embedding(device, batch, tables, {.combine = Combine::add}),
                   "table 0 of width 2 and table 1 of width 4");
  const IdBatch shared(device, {{5, 5}, {{0}, {0}, {1}, {1}}}, 3);
  CHECK_FAILS_WITH(Embedding(device, shared, tables, {.projected_width = 2}), "just one field");

  Embedding embedding(device, batch, tables, {.projected_width = 7});
  const Tensor output = matrix(3, 6);
  const Tensor control = matrix(1, 4);
  batch.commit(3, false);
  CHECK_FAILS_WITH(embedding.lookup(matrix(2, 6)), "lookup: the output is 2x6, not 3x6");
  CHECK_FAILS_WITH(embedding.sum_gradients(output), "committed with grouping");
  CHECK_FALSE(embedding.projection_is_cheaper());
  batch.commit(3);
  CHECK_FAILS_WITH(embedding.project(matrix(7, 6), {}, false, false, matrix(3, 7)),
                   "the weight matrix is 7x6, not 6x7");
  CHECK_FAILS_WITH(embedding.row_gradients(2), "no table 2 among 2");
  CHECK_FAILS_WITH(embedding.update({}, control, {}, output), "the first state");
  CHECK_FAILS_WITH(embedding.update({OptimizerKind::rowwise_adagrad}, control,
                                    {tables.zeros_like(device)}, output),
                   "one element for each row");

  Embedding spared(device, batch, tables, {.needs_row_gradients = false});
  CHECK_FAILS_WITH(spared.sum_gradients(output), "without row gradients");
  CHECK_FAILS_WITH(spared.update({OptimizerKind::sgd}, control, {}), "without row gradients");

  Embedding fixed(device, batch, tables, {.trainable = false});
  CHECK_FAILS_WITH(fixed.sum_gradients(output), "not made trainable");
  CHECK_FAILS_WITH(fixed.project(matrix(6, 7), {}, false, false, matrix(3, 7)), "projected width");
}

TEST_CASE_FIXTURE(OnCpu, "ops report their work to a profiler") {
  IdBatch batch(device, one_field_for_each(2, 50), 10);
  commit_cycles(batch, 4);
  Embedding embedding(device, batch, Tables(device, {{50, 3}, {50, 3}}), {.projected_width = 5});
  EventLog log;
  device.set_profiler(&log);
  matmul(device, matrix(2, 3), matrix(3, 4), matrix(2, 4));
  embedding.lookup(matrix(10, 6));
  embedding.project(matrix(6, 5), {}, false, false, matrix(10, 5));
  device.set_profiler(nullptr);
  CHECK(log.events["matmul"].flops == 2 * 2 * 3 * 4);
  CHECK(log.events["matmul"].bytes == 4 * (6 + 12 + 8));
  CHECK(log.events["embedding lookup"].bytes == 4 * (20 + 60 + 60));
  CHECK(log.events["embedding project"].flops == 2 * 8 * 3 * 5 + 20 * 5);
}

TEST_CASE("projection is chosen where ids repeat, and not where none do") {
  const auto check = [](Device& device) {
    constexpr u32 kSamples = 8192;
    const Tables tables(device, std::vector<TableShape>(4, {kSamples, 128}));
    for (const bool one_is_shared : {false, true}) {
      IdShape shape = one_field_for_each(4, kSamples);
      if (one_is_shared) shape.fields.push_back({1});
      IdBatch batch(device, shape, kSamples);
      const Embedding embedding(device, batch, tables, {.projected_width = 256});
      commit_cycles(batch, 20);
      CHECK(embedding.projection_is_cheaper());
      commit_cycles(batch, kSamples);
      CHECK_FALSE(embedding.projection_is_cheaper());
    }
  };
  on_each_backend(check);
  PortableDevice gpu(portable_cpu());
  pose_as_gpu(gpu);
  check(gpu);
}

TEST_CASE("an embedding whose products would not fit does without projection") {
  PortableDevice device(portable_cpu());
  device.claims.max_buffer_bytes = 1 << 16;
  IdBatch batch(device, one_field_for_each(1, 100), 100);
  commit_cycles(batch, 1);
  Embedding embedding(device, batch, Tables(device, {{100, 64}}), {.projected_width = 200});
  CHECK_FALSE(embedding.projection_is_cheaper());
  CHECK_FAILS_WITH(
      embedding.project(zeros(device, 64, 200), {}, false, false, zeros(device, 100, 200)),
      "its products need 78.1 KiB");
}

TEST_CASE("an embedding step takes as many launches for 200 tables as for 2") {
  const auto launches_for = [](u32 count) {
    PortableDevice device(portable_cpu());
    pose_as_gpu(device);
    IdBatch batch(device, one_field_for_each(count, 9), 100);
    commit_cycles(batch, 9);
    const Tables tables(device, std::vector<TableShape>(count, {9, 3}));
    Embedding embedding(device, batch, tables);
    const Tensor output = zeros(device, 100, embedding.width());
    const Tensor control = zeros(device, 1, 4);
    const TableState state{tables.zeros_like(device)};
    const u64 allocated = device.status().allocated_bytes;
    u32 launches = 0;
    device.tamper = [&](PortableDevice::Launch&) { ++launches; };
    embedding.lookup(output);
    embedding.update({}, control, state, output);
    CHECK(device.status().peak_allocated_bytes == allocated);
    return launches;
  };
  CHECK(launches_for(2) == 3);
  CHECK(launches_for(200) == 3);
}

}  // namespace weft::test
