#include "weft/ops/embedding/id_batch.h"

#include <algorithm>
#include <map>

#include "weft/runtime/random.h"
#include "weft/tests/backends.h"

namespace weft::test {
namespace {

using Words = std::vector<u32>;

Words words_at(const IdBatch& batch, u64 first, u64 count) {
  return {batch.words() + first, batch.words() + first + count};
}

}  // namespace

TEST_CASE("a batch groups the ids of a shared table by row, then field, then sample") {
  on_each_backend([](Device& device) {
    IdBatch batch(device, {{10}, {{0, Pooling::none}, {0, Pooling::sum}}}, 4, std::vector<u64>{5});
    std::ranges::copy(Words{7, 2, 7}, batch.ids(0));
    std::ranges::copy(Words{9, 7, 7, 2}, batch.ids(1));
    std::ranges::copy(Words{0, 3, 3, 4}, batch.bag_offsets(1));
    batch.commit(3);

    const IdBatch::TablePlace& table = batch.table(0);
    const u32 bag = 1 << batch.sample_bits();
    CHECK(batch.total_ids() == 7);
    CHECK(batch.total_slots() == 3);
    CHECK(words_at(batch, table.slot_rows, 3) == Words{2, 7, 9});
    CHECK(words_at(batch, table.slot_starts, 4) == Words{0, 2, 6, 7});
    CHECK(words_at(batch, table.uses, 7) == Words{1, bag + 2, 0, 2, bag, bag, bag});
    CHECK(words_at(batch, batch.field(0).slots, 3) == Words{1, 0, 1});
    CHECK(words_at(batch, batch.field(1).slots, 4) == Words{2, 1, 1, 0});

    Words on_device(batch.tensor().size());
    download(device, batch.tensor(), on_device.data());
    CHECK(on_device == words_at(batch, 0, on_device.size()));
  });
}

TEST_CASE("grouping agrees with a map at every table and batch size") {
  const auto device = open_device("cpu");
  const Random random(3);
  for (const u64 rows : {1ULL, 2ULL, 17ULL, 2049ULL, 5'000'000ULL, 0xffffffffULL}) {
    IdBatch batch(*device, {{rows}, {{}}}, 3000);
    for (const u32 samples : {3000, 1, 33}) {
      INFO(samples << " ids of " << rows << " rows");
      std::map<u32, Words> uses_of_row;
      for (u32 i = 0; i < samples; ++i) {
        batch.ids(0)[i] = static_cast<u32>(i % 7 == 0 ? rows - 1 : random.bits(i % 1000) % rows);
        uses_of_row[batch.ids(0)[i]].push_back(i);
      }
      batch.commit(samples);
      Words slot_rows, starts{0}, uses;
      for (const auto& [row, its_uses] : uses_of_row) {
        slot_rows.push_back(row);
        uses.insert(uses.end(), its_uses.begin(), its_uses.end());
        starts.push_back(static_cast<u32>(uses.size()));
      }
      CHECK(words_at(batch, batch.table(0).slot_rows, batch.slot_count(0)) == slot_rows);
      CHECK(words_at(batch, batch.table(0).slot_starts, starts.size()) == starts);
      CHECK(words_at(batch, batch.table(0).uses, samples) == uses);
    }
  }
}

TEST_CASE("a batch refuses ids and shapes that cannot be right") {
  const auto device = open_device("cpu");
  CHECK_FAILS_WITH(IdBatch(*device, {{5}, {{1}}}, 4), "field 0 names table 1 of 1");
  CHECK_FAILS_WITH(IdBatch(*device, {{0}, {{0}}}, 4), "table 0 has 0 rows");
  CHECK_FAILS_WITH(IdBatch(*device, {{1ULL << 32}, {{0}}}, 4), "table 0 has 4294967296 rows");
  CHECK_FAILS_WITH(IdBatch(*device, {{5}, {{0}}}, 0), "0 samples");
  CHECK_FAILS_WITH(IdBatch(*device, {{5}, {{0, Pooling::sum}}}, 4), "has no capacity");

  IdBatch batch(*device, {{5}, {{0}, {0, Pooling::mean}}}, 2, std::vector<u64>{3});
  CHECK_FAILS_WITH(batch.commit(0), "1 to 2 samples, not 0");
  CHECK_FAILS_WITH(batch.commit(3), "1 to 2 samples, not 3");
  batch.ids(0)[1] = 5;
  CHECK_FAILS_WITH(batch.commit(2), "field 0 has id 5, but its table has 5 rows");
  CHECK_FAILS_WITH(batch.commit(2, false), "field 0 has id 5");
  batch.ids(0)[1] = 4;
  for (const Words& offsets : {Words{1, 1, 2}, Words{0, 2, 1}, Words{0, 2, 4}}) {
    std::ranges::copy(offsets, batch.bag_offsets(1));
    CHECK_FAILS_WITH(batch.commit(2), "field 1's bag offsets must rise from 0 to at most 3");
  }
}

}  // namespace weft::test
