#include <numeric>

#include "weft/ops/embedding/embedding.h"
#include "weft/tests/ops/devices.h"

namespace weft::test {
namespace {

/// Looks up and updates the given rows of one table, and checks them and their neighbours.
void check_distant_rows(Device& device, const Tables& tables, const std::vector<u32>& rows) {
  const TableShape shape = tables.shapes()[0];
  IdBatch batch(device, {{shape.rows}, {{}}}, rows.size());
  std::vector<float> values(rows.size() * shape.width);
  std::iota(values.begin(), values.end(), 1.0F);
  for (u64 i = 0; i < rows.size(); ++i) {
    batch.ids(0)[i] = rows[i];
    tables.write(device, 0, rows[i], std::span(values).subspan(i * shape.width, shape.width));
  }
  batch.commit(rows.size());
  Embedding embedding(device, batch, tables, {.projected_width = 1});
  const Tensor output = make_tensor(device, rows.size(), shape.width);
  embedding.lookup(output);
  CHECK(download(device, output) == values);

  const Tensor ones = make_tensor(device, shape.width, 1);
  const Tensor sums = make_tensor(device, rows.size(), 1);
  fill(device, ones, 1);
  embedding.project(ones, {}, false, false, sums);
  CHECK(download(device, sums).back() ==
        std::accumulate(values.end() - shape.width, values.end(), 0.0F));

  const Tensor control = make_tensor(device, 1, 4);
  const UpdateControl settings{.learning_rate = 0.5F};
  upload(device, control, &settings);
  fill(device, output, 2);
  embedding.update({.kind = OptimizerKind::sgd}, control, {}, output);
  embedding.update({.kind = OptimizerKind::rowwise_adagrad, .epsilon = 0}, control,
                   {tables.zeros_like(device, true)}, output);
  for (u64 i = 0; i < rows.size(); ++i) {
    INFO("row " << rows[i]);
    std::vector<float> with_neighbour(2 * shape.width);
    tables.read(device, 0, rows[i] - 1, with_neighbour);
    std::vector<float> expected(2 * shape.width);
    for (u64 j = 0; j < shape.width; ++j)
      expected[shape.width + j] = values[i * shape.width + j] - 1.5F;
    CHECK(with_neighbour == expected);
  }
}

}  // namespace

TEST_CASE("tables span shards, and read back what was written") {
  on_each_backend([](Device& device) {
    constexpr u64 kLimit = 1000;
    const Tables tables(device, {{100, 7}, {3, 2}, {40, 5}}, kLimit);
    CHECK(tables.shards().size() == 4);
    for (const Tensor& shard : tables.shards()) CHECK(shard.buffer().bytes() <= kLimit);
    std::vector<u64> next_row(3);
    for (const Tables::Part& part : tables.parts()) {
      CHECK(part.first_row == next_row[part.table]);
      CHECK(&part.values.buffer() == &tables.shards()[part.shard].buffer());
      next_row[part.table] += part.values.rows();
    }
    CHECK(next_row == std::vector<u64>{100, 3, 40});

    std::vector<float> expected(100 * 7);
    const auto middle = std::span(expected).subspan(20 * 7, 60 * 7);
    std::iota(middle.begin(), middle.end(), 1.0F);
    tables.write(device, 0, 20, middle);
    std::vector<float> actual(100 * 7, -1);
    tables.read(device, 0, 0, actual);
    CHECK(actual == expected);

    const Tables state = tables.zeros_like(device, true);
    CHECK(state.parts().size() == tables.parts().size());
    std::vector<float> column(100, -1);
    state.read(device, 0, 0, column);
    CHECK(column == std::vector<float>(100));
  });
}

TEST_CASE("tables refuse shapes and rows that cannot be right") {
  const auto device = open_device("cpu");
  CHECK_FAILS_WITH(Tables(*device, {{0, 4}}), "table 0 of 0x4");
  CHECK_FAILS_WITH(Tables(*device, {{4, 4}, {4, 100}}, 256), "table 1 of 4x100");
  const Tables tables(*device, {{4, 3}});
  std::vector<float> values(6);
  CHECK_FAILS_WITH(tables.read(*device, 1, 0, values), "no table 1 among 1");
  CHECK_FAILS_WITH(tables.read(*device, 0, 3, values), "6 elements from row 3");
  CHECK_FAILS_WITH(tables.write(*device, 0, 0, std::span(values).first(4)), "not whole rows");
}

// PoCL reads its limit once, so the ops_capped_buffers test of CMakeLists.txt runs this alone.
TEST_CASE("a 600 MB table is updated where a buffer holds 256 MiB" * doctest::skip()) {
  const auto device = open_or_skip("opencl");
  if (!device) return;
  constexpr u32 kRows = 3'000'000;
  if (!device->info().driver.starts_with("Portable Computing Language")) {
    MESSAGE("SKIPPED: only PoCL can be told to cap its buffers");
    return;
  }
  REQUIRE(device->info().max_buffer_bytes <= 256 << 20);
  const Tables tables(*device, {{kRows, 50}});
  REQUIRE(tables.parts().size() == 3);
  const auto second = static_cast<u32>(tables.parts()[1].first_row);
  const auto third = static_cast<u32>(tables.parts()[2].first_row);
  check_distant_rows(*device, tables, {1, second - 1, third, kRows - 1});
}

// It takes 8.1 GiB.
TEST_CASE("the last row of a table of more than 2^31 elements is read and updated" *
          doctest::skip(std::getenv("WEFT_TEST_HUGE_TABLE") == nullptr)) {
  on_each_backend([](Device& device) {
    constexpr u32 kWidth = 250;
    constexpr u32 kRows = (1U << 31) / kWidth + 1000;
    const Tables tables(device, {{kRows, kWidth}});
    MESSAGE(device.info().id() << " holds it in " << tables.shards().size() << " buffers");
    check_distant_rows(device, tables, {1, kRows / 2, kRows - 1});
  });
}

}  // namespace weft::test
