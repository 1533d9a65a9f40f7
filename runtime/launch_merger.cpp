#include "weft/runtime/launch_merger.h"

#include <algorithm>

namespace weft {
namespace {

void put_in_front(const HeldQueue& queue, std::vector<const HeldWork*>& rest) {
  for (auto work = queue.rbegin(); work != queue.rend(); ++work) rest.push_back(&*work);
}

}  // namespace

u64 expanded_size(const HeldQueue& queue) {
  u64 size = 0;
  for (const HeldWork& work : queue) size += work.recording ? work.recording->size() : 1;
  return size;
}

LaunchMerger::LaunchMerger(Device& device)
    : device_(device), sharing_(dynamic_cast<LaunchSharing&>(device)) {}

void LaunchMerger::queue(std::span<const HeldQueue* const> queues) {
  // Members with many recordings each may never meet in the same way twice.
  constexpr std::size_t kMostGraphs = 4096;
  std::erase_if(graphs_, [crowded = graphs_.size() > kMostGraphs](const auto& entry) {
    const Graph& graph = entry.second;
    return crowded || std::ranges::any_of(graph.parts, &std::weak_ptr<const HeldQueue>::expired);
  });
  merge(queues);
}

void LaunchMerger::merge(std::span<const HeldQueue* const> queues) {
  std::vector<Rest> rests;
  for (const HeldQueue* queue : queues) put_in_front(*queue, rests.emplace_back());
  const auto starts_with_recording = [](const Rest& rest) { return bool{rest.back()->recording}; };
  while (true) {
    for (Rest& rest : rests) {
      for (; !rest.empty() && rest.back()->call; rest.pop_back()) rest.back()->call(device_);
    }
    std::erase(rests, Rest());
    if (rests.empty()) return;
    if (std::ranges::all_of(rests, starts_with_recording)) {
      replay_next(rests);
    } else if (const auto rest = std::ranges::find_if(rests, starts_with_recording);
               rest != rests.end()) {
      const HeldQueue& recording = *rest->back()->recording;
      rest->pop_back();
      put_in_front(recording, *rest);
    } else {
      launch_next(rests);
    }
  }
}

void LaunchMerger::replay_next(std::vector<Rest>& rests) {
  std::vector<const HeldQueue*> parts;
  Graph fresh;
  for (Rest& rest : rests) {
    parts.push_back(rest.back()->recording.get());
    fresh.parts.emplace_back(rest.back()->recording);
    rest.pop_back();
  }
  const auto [entry, is_new] = graphs_.try_emplace(parts, std::move(fresh));
  if (is_new) return merge(parts);
  std::function<void()>& replay = entry->second.replay;
  if (!replay) replay = device_.record([this, parts] { merge(parts); });
  replay();
}

// The longest queue chooses, so that one with an extra launch falls back into step.
void LaunchMerger::launch_next(std::vector<Rest>& rests) {
  const HeldWork& chosen = *std::ranges::max_element(rests, {}, &Rest::size)->back();
  std::vector<LaunchSharing::Launch> launches;
  for (Rest& rest : rests) {
    const HeldWork& next = *rest.back();
    if (next.kernel != chosen.kernel || next.grid.group_size != chosen.grid.group_size) continue;
    launches.push_back({next.grid.groups, next.arguments});
    rest.pop_back();
  }
  if (launches.size() == 1) return device_.enqueue(*chosen.kernel, chosen.grid, chosen.arguments);
  sharing_.enqueue_together(*chosen.kernel, chosen.grid.group_size, launches);
}

}  // namespace weft
