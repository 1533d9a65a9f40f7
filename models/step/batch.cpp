#include "weft/models/batch.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "weft/ops/planning/batch_planner.h"
#include "weft/runtime/profiler.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

constexpr u64 kSectionWords = 16;
static_assert(sizeof(StepControls) <= kSectionWords * sizeof(u32));

template <class Control>
Tensor control_view(const Staging& staging, std::size_t byte_offset, u64 rows = 1) {
  return staging.tensor().view(byte_offset / sizeof(u32), rows, sizeof(Control) / sizeof(u32));
}

/// The sum of the `count` longest bags.
u64 longest_bags(const Bags& bags, u64 count) {
  std::vector<u64> with_length;
  for (std::size_t row = 0; row + 1 < bags.offsets.size(); ++row) {
    const u64 length = bags.offsets[row + 1] - bags.offsets[row];
    if (length >= with_length.size()) with_length.resize(length + 1);
    ++with_length[length];
  }
  u64 total = 0;
  for (u64 length = with_length.size(); length-- > 0;) {
    const u64 taken = std::min(count, with_length[length]);
    total += taken * length;
    count -= taken;
  }
  return total;
}

}  // namespace

BatchCapacity BatchCapacity::of(const Dataset& data, u64 samples) {
  BatchCapacity capacity{std::clamp<u64>(data.rows, 1, std::max<u64>(samples, 1)), {}};
  for (const Bags& bags : data.bags) capacity.bag_ids.push_back(longest_bags(bags, samples));
  return capacity;
}

bool BatchCapacity::holds(const BatchCapacity& other) const {
  return samples >= other.samples &&
         std::ranges::equal(bag_ids, other.bag_ids, std::greater_equal());
}

std::vector<u64> BatchCapacity::uses(const IdShape& shape) const {
  std::vector<u64> counts(shape.table_rows.size());
  auto bag = bag_ids.begin();
  for (const IdField& field : shape.fields) {
    const bool is_known_bag = field.pooling != Pooling::none && bag != bag_ids.end();
    counts[field.table] += is_known_bag ? *bag++ : samples;
  }
  return counts;
}

std::vector<u64> BatchCapacity::distinct_rows(const IdShape& shape) const {
  std::vector<u64> rows = uses(shape);
  for (std::size_t table = 0; table < rows.size(); ++table)
    rows[table] = std::max<u64>(std::min(rows[table], shape.table_rows[table]), 1);
  return rows;
}

Batch::Batch(Device& device, const InputShape& shape, BatchCapacity capacity)
    : device_(&device),
      capacity_(std::move(capacity)),
      number_count_(shape.numbers),
      target_count_(shape.targets),
      targets_at_(kSectionWords),
      weights_at_(targets_at_ + round_up(capacity_.samples * target_count_, kSectionWords)),
      numbers_at_(weights_at_ + round_up(capacity_.samples, kSectionWords)),
      ids_(device, shape.ids, capacity_.samples, capacity_.bag_ids, capacity_.has_hot_ids),
      staging_(device, numbers_at_ + checked_product(capacity_.samples, number_count_)) {
  for (u32 field = 0; field < shape.ids.fields.size(); ++field) {
    (shape.ids.fields[field].pooling == Pooling::none ? single_fields_ : pooled_fields_)
        .push_back(field);
  }
}

void Batch::check(const Dataset& data, std::span<const u64> rows) const {
  require(!rows.empty() && rows.size() <= capacity_.samples, "batch: holds 1 to {} rows, not {}",
          capacity_.samples, rows.size());
  const auto has_each_row = [&](const Bags& bags) { return bags.offsets.size() == data.rows + 1; };
  require(data.ids.size() == data.rows * single_fields_.size() &&
              data.numbers.size() == data.rows * number_count_ &&
              data.bags.size() == pooled_fields_.size() &&
              std::ranges::all_of(data.bags, has_each_row) &&
              (data.targets.empty() || data.targets.size() == data.rows * target_count_) &&
              (data.weights.empty() || data.weights.size() == data.rows),
          "batch: the data is not {} rows of the network's {} ids, {} bags and {} numbers",
          data.rows, single_fields_.size(), pooled_fields_.size(), number_count_);
  const u64 last = std::ranges::max(rows);
  require(last < data.rows, "batch: there is no row {} among {}", last, data.rows);
}

void Batch::gather_bags(const Bags& bags, u32 field, std::span<const u64> rows) {
  u32* const offsets = ids_.bag_offsets(field);
  u32* const ids = ids_.ids(field);
  const u64 capacity = ids_.field(field).capacity;
  u64 count = 0;
  for (std::size_t sample = 0; sample < rows.size(); ++sample) {
    const u64 first = bags.offsets[rows[sample]];
    const u64 end = bags.offsets[rows[sample] + 1];
    require(first <= end && end <= bags.ids.size() && end - first <= capacity - count,
            "batch: row {}'s bag in field {} leaves the data or the batch's {} ids", rows[sample],
            field, capacity);
    offsets[sample] = static_cast<u32>(count);
    std::copy(bags.ids.begin() + first, bags.ids.begin() + end, ids + count);
    count += end - first;
  }
  offsets[rows.size()] = static_cast<u32>(count);
}

void Batch::gather(const Dataset& data, std::span<const u64> rows) {
  if (!rows.empty()) check(data, rows);
  samples_ = rows.size();
  weighted_ = !data.weights.empty();
  const u64 singles = single_fields_.size();

  const auto gather_range = [&](u64 begin, u64 end) {
    // Shuffled rows all miss the cache, so they are asked for together before any is read.
    for (u64 sample = begin; sample < end; ++sample) {
      if (singles > 0) __builtin_prefetch(&data.ids[rows[sample] * singles]);
      if (number_count_ > 0) __builtin_prefetch(&data.numbers[rows[sample] * number_count_]);
      if (!data.targets.empty()) __builtin_prefetch(&data.targets[rows[sample] * target_count_]);
    }
    for (u64 index = 0; index < singles; ++index) {
      u32* const ids = ids_.ids(single_fields_[index]);
      for (u64 sample = begin; sample < end; ++sample)
        ids[sample] = data.ids[rows[sample] * singles + index];
    }
    for (u64 sample = begin; sample < end; ++sample) {
      const u64 row = rows[sample];
      std::copy_n(data.numbers.data() + row * number_count_, number_count_,
                  floats(numbers_at_) + sample * number_count_);
      for (u64 i = 0; i < target_count_ && !data.targets.empty(); ++i)
        floats(targets_at_)[sample * target_count_ + i] = data.targets[row * target_count_ + i];
      if (weighted_) floats(weights_at_)[sample] = data.weights[row];
    }
  };

  profiled(*device_, {.name = "gather rows", .activity = Activity::input}, [&] {
    constexpr u64 kRowsInTask = 128;
    const u64 ranges = ceil_div(samples_, kRowsInTask);
    device_->threads().run(ranges + pooled_fields_.size(), [&](u64 task) {
      if (task >= ranges)
        return gather_bags(data.bags[task - ranges], pooled_fields_[task - ranges], rows);
      gather_range(task * kRowsInTask, std::min(samples_, (task + 1) * kRowsInTask));
    });
  });
  total_weight_ = weighted_
                      ? std::accumulate(floats(weights_at_), floats(weights_at_) + samples_, 0.0)
                      : static_cast<double>(samples_);
}

void Batch::commit(const StepControls& controls, bool grouped) {
  ids_.commit(samples_, grouped);
  std::memcpy(staging_.words(), &controls, sizeof controls);
  staging_.send(*device_, numbers_at_ + samples_ * number_count_);
}

FloatPlaces Batch::float_places(const Dataset& data) const {
  return {data.targets.empty() ? 0 : targets_at_,
          data.weights.empty() ? 0 : weights_at_,
          numbers_at_,
          static_cast<u32>(number_count_),
          numbers_at_ + capacity_.samples * number_count_,
          static_cast<u32>(target_count_)};
}

void Batch::adopt(Tensor ids, Tensor floats, u64 samples, bool weighted, bool grouped) {
  ids_.adopt(std::move(ids), samples, grouped);
  staging_.replace(std::move(floats));
  samples_ = samples;
  weighted_ = weighted;
}

Tensor Batch::numbers() const {
  return staging_.tensor().view(numbers_at_, samples_, number_count_);
}

Tensor Batch::targets() const {
  return staging_.tensor().view(targets_at_, samples_, target_count_);
}

Tensor Batch::weights() const {
  return weighted_ ? staging_.tensor().view(weights_at_, samples_, 1) : Tensor();
}

Tensor Batch::controls() const { return control_view<StepControls>(staging_, 0); }

Tensor Batch::update_controls() const {
  return control_view<UpdateControl>(staging_, offsetof(StepControls, dense), 2);
}

Tensor Batch::loss_control() const {
  return control_view<LossControl>(staging_, offsetof(StepControls, loss));
}

Tensor Batch::dropout_control() const {
  return control_view<DropoutControl>(staging_, offsetof(StepControls, dropout));
}

Tensor Batch::average_share() const {
  return control_view<float>(staging_, offsetof(StepControls, average_share));
}

}  // namespace weft
