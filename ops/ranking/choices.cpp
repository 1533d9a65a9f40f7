#include "weft/ops/ranking/choices.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "weft/ops/ranking/sum_lines.h"

namespace weft {

std::vector<u32> ChoiceLists::group_items() {
  std::vector<u64> keys(entry_items.size());
  for (u64 entry = 0; entry < keys.size(); ++entry)
    keys[entry] = u64{entry_items[entry]} << 32 | entry;
  std::ranges::sort(keys);
  std::vector<u32> distinct;
  for (const u64 key : keys) {
    const auto item = static_cast<u32>(key >> 32);
    if (distinct.empty() || distinct.back() != item) {
      distinct.push_back(item);
      item_starts.push_back(static_cast<u32>(item_entries.size()));
    }
    item_entries.push_back(static_cast<u32>(key));
    entry_items[item_entries.back()] = static_cast<u32>(distinct.size() - 1);
  }
  item_starts.push_back(static_cast<u32>(item_entries.size()));
  return distinct;
}

Choices::Choices(Device& device, const ChoiceLists& lists, u64 width) {
  struct Part {
    Tensor* tensor;
    u64 first, rows, columns;
  };
  std::vector<u32> words;
  std::vector<Part> parts;
  const auto put = [&](Tensor& tensor, const auto& values) {
    const Part part{&tensor, words.size(), values.size(), sizeof values[0] / Tensor::kElementBytes};
    words.resize(part.first + part.rows * part.columns);
    if (part.rows > 0) std::memcpy(&words[part.first], values.data(), part.rows * sizeof values[0]);
    parts.push_back(part);
  };
  std::vector<u32> users;
  std::vector<float> weights;
  for (u32 user = 0; user + 1 < lists.user_starts.size(); ++user) {
    const float* const first = lists.target_weights.data() + users.size();
    users.resize(lists.user_starts[user + 1], user);
    weights.push_back(std::accumulate(first, lists.target_weights.data() + users.size(), 0.0F));
  }
  put(user_starts, lists.user_starts);
  put(entry_users, users);
  put(entry_items, lists.entry_items);
  put(target_weights, lists.target_weights);
  put(history_weights, lists.history_weights);
  put(item_starts, lists.item_starts);
  put(item_entries, lists.item_entries);
  if (device.host() == nullptr) {
    const auto put_lines = [&](Lines& target, const std::vector<u32>& starts) {
      const SumLines planned(device.info(), starts, width);
      put(target.lines, planned.lines);
      target.early = planned.early;
    };
    put_lines(user_lines, lists.user_starts);
    put_lines(item_lines, lists.item_starts);
    put(user_weights, weights);
  }
  const Tensor all = make_tensor(device, 1, words.size());
  upload(device, all, words.data());
  for (const Part& part : parts) *part.tensor = all.view(part.first, part.rows, part.columns);
}

}  // namespace weft
