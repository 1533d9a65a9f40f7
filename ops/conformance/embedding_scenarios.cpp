#include "weft/ops/conformance/embedding_scenarios.h"

namespace weft::conformance {
namespace {

constexpr Pooling kOne = Pooling::none;
constexpr Pooling kSum = Pooling::sum;
constexpr Pooling kMean = Pooling::mean;
constexpr Pooling kSqrtn = Pooling::sqrtn;

}  // namespace

Scenario mixed_scenario(bool small) {
  return {
      .name = "mixed fields",
      .tables = {{small ? 23U : 301U, 7}, {5, 1}, {11, 6, true}, {3, 2}, {small ? 9U : 900U, 18}},
      .fields = {{4, kOne}, {0, kMean}, {1, kOne}, {0, kOne}, {2, kSum}, {4, kSqrtn}},
      .samples = small ? 9U : 203U,
      .spare_samples = 3};
}

Scenario projected_scenario(bool small) {
  return {
      .name = "a field for each table",
      .tables = {{small ? 30U : 700U, 5}, {2, 3}, {13, 2, true}, {small ? 10U : 90U, 19}, {7, 4}},
      .fields = {{3, kOne}, {0, kMean}, {2, kOne}, {1, kSum}, {4, kSqrtn}},
      .samples = small ? 11U : 157U,
      .spare_samples = 1,
      .options = {.projected_width = small ? 6U : 71U}};
}

Scenario in_shards(Scenario scenario, bool small) {
  scenario.name += ", in shards";
  scenario.max_buffer_bytes = small ? 512 : 6000;
  return scenario;
}

Scenario added_scenario(bool small, u32 width) {
  return {.name = "added fields of width " + std::to_string(width),
          .tables = {{small ? 150U : 2000U, width}, {4, width}},
          .fields = {{0, kOne}, {1, kOne}, {0, kOne}, {1, kOne}, {1, kMean}, {0, kSum}, {1, kOne}},
          .samples = small ? 7U : 131U,
          .options = {.combine = Combine::add}};
}

Scenario broad_scenario(bool small) {
  return {.name = "broad rows",
          .tables = {{3, 1030}},
          .fields = {{0, kOne}},
          .samples = small ? 2U : 90U,
          .options = {.projected_width = 3}};
}

Scenario broad_shards_scenario(ElementType type) {
  Scenario scenario{.name = "broad rows in two shards", .samples = 330, .longest_bag = 2};
  for (const u32 width : {520, 517, 519, 520, 517, 519}) {
    const auto table = static_cast<u32>(scenario.tables.size());
    scenario.tables.push_back({width == 520 ? 40U : 150U, width});
    scenario.fields.push_back({table, width == 517 ? kMean : kOne});
  }
  scenario.max_buffer_bytes = 180'000 * element_bytes(type);
  return stored_as(scenario, type);
}

Scenario large_scenario() {
  return {.name = "large",
          .tables = {{3000, 50}, {400, 50}, {7, 50}, {1500, 64}, {24, 42}},
          .fields = {{0, kOne}, {1, kOne}, {2, kOne}, {3, kSum}, {4, kOne}},
          .samples = 1100,
          .options = {.projected_width = 128}};
}

Scenario hot_scenario(bool small) {
  return {.name = "hot id",
          .tables = {{small ? 5U : 2000U, small ? 5U : 9U}, {3, 2}},
          .fields = {{0, kOne}, {1, kMean}},
          .samples = small ? 150U : 65536U,
          .longest_bag = 2,
          .options = {.projected_width = small ? 3U : 6U}};
}

Scenario long_bags_scenario(bool small) {
  return {.name = "long bags of whole fours",
          .tables = {{small ? 20U : 500U, small ? 8U : 164U}, {7, 4}},
          .fields = {{0, kMean}, {1, kSum}},
          .samples = small ? 4U : 60U,
          .longest_bag = 11};
}

Scenario alignments_scenario(bool small) {
  Scenario scenario{
      .name = "every alignment", .samples = small ? 5U : 150U, .longest_bag = 9, .in_a_step = true};
  for (const u32 width : {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}) {
    if (small && width % 4 != 1) continue;
    const auto table = static_cast<u32>(scenario.tables.size());
    scenario.tables.push_back({small ? 5U : 41U, width});
    scenario.fields.push_back({table, width % 3 == 0 ? (width % 2 == 0 ? kSqrtn : kMean) : kOne});
    if (width % 5 == 0 || width == 8) scenario.fields.push_back({table, kSum});
  }
  return scenario;
}

Scenario stored_as(Scenario scenario, ElementType type) {
  scenario.name += ", " + std::string(to_string(type));
  scenario.type = type;
  // Four times as many int8 rows fit a shard.
  if (type == ElementType::int8) scenario.max_buffer_bytes /= 2;
  return scenario;
}

}  // namespace weft::conformance
