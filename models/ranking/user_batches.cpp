#include "weft/models/ranking/user_batches.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "weft/models/shuffle.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// A UserBatch in host memory.
struct DealtUsers {
  std::vector<u32> user_rows, user_starts{0}, entry_users, entry_items;
  std::vector<float> target_weights, history_weights;
  std::vector<u32> item_rows, item_starts, item_entries;

  void add_user(const Histories& histories, u64 user, double recency) {
    const std::vector<float> shares = history_shares(histories.weights_of(user), recency);
    const auto weights = histories.weights_of(user);
    // Each user counts once in a metric, so those with many items count for less than their share.
    constexpr double kHeavyUserDiscount = 0.4;
    double roots = 0;
    for (const float weight : weights) roots += std::sqrt(weight);
    const double scale = roots / std::accumulate(shares.begin(), shares.end(), 0.0) *
                         std::pow(static_cast<double>(shares.size()), -kHeavyUserDiscount);
    for (const float share : shares) {
      entry_users.push_back(static_cast<u32>(user_rows.size()));
      target_weights.push_back(static_cast<float>(share * scale));
      history_weights.push_back(share);
    }
    const auto items = histories.items_of(user);
    entry_items.insert(entry_items.end(), items.begin(), items.end());
    require(entry_items.size() >> 31 == 0, "a batch has 2^31 items or more; lower --batch-size");
    user_rows.push_back(static_cast<u32>(user + 1));
    user_starts.push_back(static_cast<u32>(entry_items.size()));
  }

  /// Lists the distinct items, and numbers the entries' by that list.
  void group_items() {
    std::vector<u64> keys(entry_items.size());
    for (u64 entry = 0; entry < keys.size(); ++entry)
      keys[entry] = u64{entry_items[entry]} << 32 | entry;
    std::ranges::sort(keys);
    for (const u64 key : keys) {
      const auto row = static_cast<u32>(key >> 32) + 1;
      if (item_rows.empty() || item_rows.back() != row) {
        item_rows.push_back(row);
        item_starts.push_back(static_cast<u32>(item_entries.size()));
      }
      item_entries.push_back(static_cast<u32>(key));
      entry_items[item_entries.back()] = static_cast<u32>(item_rows.size() - 1);
    }
    item_starts.push_back(static_cast<u32>(item_entries.size()));
  }

  UserBatch upload_to(Device& device) const {
    const u64 words = 2 * (user_starts.size() + item_starts.size()) + 5 * entry_items.size();
    const Tensor all = make_tensor(device, 1, words);
    u64 used = 0;
    const auto put = [&](const auto& values) {
      Tensor part = all.view(std::exchange(used, used + values.size()), 1, values.size());
      upload(device, part, values.data());
      return part;
    };
    return {put(user_rows),
            put(item_rows),
            {put(user_starts), put(entry_users), put(entry_items), put(target_weights),
             put(history_weights), put(item_starts), put(item_entries)},
            std::accumulate(target_weights.begin(), target_weights.end(), 0.0)};
  }
};

}  // namespace

std::vector<UserBatch> deal_users(Device& device, const Histories& histories, u64 batch_size,
                                  double recency, u64 seed) {
  std::vector<u64> users(histories.users());
  Shuffle(users.size(), seed, 0).fill(0, users);
  std::erase_if(users, [&](u64 user) { return histories.count(user) == 0; });
  const u64 count = ceil_div(users.size(), batch_size);
  std::vector<UserBatch> batches;
  std::vector<DealtUsers> wave;
  for (u64 first = 0; first < count; first += wave.size()) {
    wave.assign(std::min<u64>(device.threads().count(), count - first), {});
    device.threads().run(wave.size(), [&](u64 index) {
      for (u64 place = first + index; place < users.size(); place += count)
        wave[index].add_user(histories, users[place], recency);
      wave[index].group_items();
    });
    for (const DealtUsers& dealt : wave) batches.push_back(dealt.upload_to(device));
  }
  return batches;
}

}  // namespace weft
