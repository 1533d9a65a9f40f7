#include "weft/models/step/device_rows.h"

#include <algorithm>
#include <cstring>

#include "weft/runtime/profiler.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// Kernels count rows, and the ids of a pooled field, in 32 bits.
constexpr u64 kMostOnDevice = (u64{1} << 32) - 1;

std::span<const u32> ids_in(const Bags& bags) {
  return bags.ids.subspan(bags.offsets.front(), bags.offsets.back() - bags.offsets.front());
}

BatchCapacity capacity_of_all(const Dataset& data) {
  BatchCapacity all{data.rows, {}};
  for (const Bags& bags : data.bags)
    all.bag_ids.push_back(bags.offsets.back() - bags.offsets.front());
  return all;
}

EncodedPlaces row_places(const Dataset& data, const BatchCapacity& capacity, u64 batches) {
  EncodedPlaces places;
  const u64 rows = capacity.samples * batches;
  const auto reserve = [&](u64 words) { return std::exchange(places.words, places.words + words); };
  places.ids = reserve(data.ids.size() / data.rows * rows);
  places.numbers = reserve(data.numbers.size() / data.rows * rows);
  places.targets = reserve(data.targets.size() / data.rows * rows);
  places.weights = reserve(data.weights.empty() ? 0 : rows);
  for (const u64 ids : capacity.bag_ids)
    places.bags.push_back({reserve(rows + 1), reserve(ids * batches)});
  return places;
}

/// The host's planner checks each batch. The device's follows what it is given.
void check_device_ids(const IdShape& shape, const Dataset& data) {
  const auto check = [&](u32 field, u32 largest) {
    const u64 rows = shape.table_rows[shape.fields[field].table];
    require(largest < rows, "id batch: field {} has id {}, but its table has {} rows", field,
            largest, rows);
  };
  std::vector<u32> largest(data.ids.size() / data.rows);
  for (auto id = data.ids.begin(); id != data.ids.end();) {
    for (u32& so_far : largest) so_far = std::max(so_far, *id++);
  }
  auto single = largest.begin();
  auto bags = data.bags.begin();
  for (u32 field = 0; field < shape.fields.size(); ++field) {
    if (shape.fields[field].pooling == Pooling::none) {
      check(field, *single++);
      continue;
    }
    require(std::ranges::is_sorted(bags->offsets) && bags->offsets.back() <= bags->ids.size(),
            "batch: the bags of field {} leave the data", field);
    if (const auto ids = ids_in(*bags++); !ids.empty()) check(field, std::ranges::max(ids));
  }
}

}  // namespace

u64 DeviceRows::bytes(const Dataset& data) {
  return data.rows > 0 ? window_bytes(data, capacity_of_all(data)) : 0;
}

bool DeviceRows::fit(const Device& device, const Dataset& data) {
  const BatchCapacity all = capacity_of_all(data);
  return data.rows <= kMostOnDevice &&
         std::ranges::all_of(all.bag_ids, [](u64 ids) { return ids <= kMostOnDevice; }) &&
         bytes(data) <= std::min(device.info().max_buffer_bytes, device.status().free_bytes / 2);
}

u64 DeviceRows::window_bytes(const Dataset& data, const BatchCapacity& batch) {
  return row_places(data, batch, 1).words * Tensor::kElementBytes;
}

DeviceRows::DeviceRows(Device& device, const IdShape& shape, Dataset data,
                       const BatchCapacity& batch, u64 window_batches)
    : device_(device), data_(std::move(data)) {
  check_device_ids(shape, data_);
  places_ = window_batches > 0 ? row_places(data_, batch, window_batches)
                               : row_places(data_, capacity_of_all(data_), 1);
  words_ = make_tensor(device, 1, places_.words);
  if (window_batches > 0) staged_.resize(places_.words);
  if (resident()) upload_all();
}

void DeviceRows::upload_all() {
  const auto send = [&](u64 place, const auto& values) {
    upload(device_, words_.view(place, 1, values.size()), values.data());
  };
  send(places_.ids, data_.ids);
  send(places_.numbers, data_.numbers);
  send(places_.targets, data_.targets);
  send(places_.weights, data_.weights);
  std::vector<u32> narrow;
  for (std::size_t field = 0; field < data_.bags.size(); ++field) {
    constexpr u64 kOffsetsAtOnce = u64{1} << 18;
    const std::span<const u64> offsets = data_.bags[field].offsets;
    for (u64 first = 0; first < offsets.size(); first += kOffsetsAtOnce) {
      narrow.resize(std::min<u64>(kOffsetsAtOnce, offsets.size() - first));
      for (u64 i = 0; i < narrow.size(); ++i)
        narrow[i] = static_cast<u32>(offsets[first + i] - offsets.front());
      send(places_.bags[field].offsets + first, narrow);
    }
    send(places_.bags[field].ids, ids_in(data_.bags[field]));
  }
}

void DeviceRows::pack_bags(std::size_t field, std::span<const u64> rows) {
  const Bags& bags = data_.bags[field];
  u32* offset = staged_.data() + places_.bags[field].offsets;
  u32* const ids = staged_.data() + places_.bags[field].ids;
  u32* next = ids;
  for (const u64 row : rows) {
    *offset++ = static_cast<u32>(next - ids);
    next = std::copy(bags.ids.begin() + bags.offsets[row], bags.ids.begin() + bags.offsets[row + 1],
                     next);
  }
  *offset = static_cast<u32>(next - ids);
}

void DeviceRows::load_window(std::span<const u64> rows) {
  const auto for_arrays = [&](const auto& visit) {
    visit(places_.ids, data_.ids.data(), data_.ids.size() / data_.rows);
    visit(places_.numbers, data_.numbers.data(), data_.numbers.size() / data_.rows);
    visit(places_.targets, data_.targets.data(), data_.targets.size() / data_.rows);
    visit(places_.weights, data_.weights.data(), data_.weights.size() / data_.rows);
  };
  profiled(device_, {.name = "gather rows", .activity = Activity::input}, [&] {
    constexpr u64 kRowsInTask = 1024;
    const u64 bag_tasks = data_.bags.size();
    device_.threads().run(bag_tasks + ceil_div(rows.size(), kRowsInTask), [&](u64 task) {
      if (task < bag_tasks) return pack_bags(task, rows);
      const u64 begin = (task - bag_tasks) * kRowsInTask;
      const u64 end = std::min<u64>(rows.size(), begin + kRowsInTask);
      for_arrays([&](u64 place, const auto* values, u64 width) {
        for (u64 i = begin; width > 0 && i < end; ++i)
          std::memcpy(&staged_[place + i * width], values + rows[i] * width, width * sizeof(u32));
      });
    });
  });

  const auto send = [&](u64 place, u64 words) {
    if (words == 0) return;
    const auto bytes = static_cast<double>(words * sizeof(u32));
    profiled(device_, {.name = "upload rows", .activity = Activity::transfer, .bytes = bytes},
             [&] { upload(device_, words_.view(place, 1, words), &staged_[place]); });
  };
  for_arrays([&](u64 place, const void*, u64 width) { send(place, rows.size() * width); });
  for (const EncodedPlaces::Bags& bags : places_.bags) {
    send(bags.offsets, rows.size() + 1);
    send(bags.ids, staged_[bags.offsets + rows.size()]);
  }
}

}  // namespace weft
