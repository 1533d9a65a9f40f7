#include "weft/bench/profile/op_recorder.h"

#include <fmt/core.h>
#include <algorithm>
#include <map>

namespace weft::bench {
namespace {

bool is_update(std::string_view op) { return op.ends_with(" update"); }

std::map<std::string_view, u64> calls_by_name(const std::vector<ProfileEvent>& events) {
  std::map<std::string_view, u64> calls;
  for (const ProfileEvent& event : events) ++calls[event.name];
  return calls;
}

}  // namespace

OpRecorder::OpRecorder(Device& device, Trace* trace) : device_(device), trace_(trace) {
  device.set_profiler(this);
}

OpRecorder::~OpRecorder() { device_.set_profiler(nullptr); }

void OpRecorder::add(const ProfileEvent& event) {
  if (trace_ != nullptr) trace_->add(event);
  events_.push_back(event);
}

u64 OpRecorder::training_steps() const {
  // A step may update several sets of tables, but updates its dense weights once.
  u64 steps = 0;
  for (const auto& [name, calls] : calls_by_name(events_)) {
    if (is_update(name) && (steps == 0 || calls < steps)) steps = calls;
  }
  return steps;
}

void OpRecorder::drop_since_last_step() {
  while (!events_.empty() && !is_update(events_.back().name)) events_.pop_back();
}

std::vector<OpTotal> OpRecorder::totals(u64 steps) const {
  const std::map<std::string_view, u64> calls = calls_by_name(events_);
  std::map<std::string_view, u64> seen;
  std::map<std::pair<std::string_view, u64>, std::size_t> places;
  std::vector<OpTotal> ops;
  for (const ProfileEvent& event : events_) {
    const u64 all = calls.at(event.name);
    const u64 turn = steps > 0 && all % steps == 0 ? seen[event.name]++ % (all / steps) : 0;
    const auto [place, is_new] = places.try_emplace({event.name, turn}, ops.size());
    if (is_new) {
      ops.push_back(
          {turn == 0 ? std::string(event.name) : fmt::format("{} {}", event.name, turn + 1),
           std::string(to_string(event.activity))});
    }
    OpTotal& op = ops[place->second];
    ++op.calls;
    op.seconds += event.seconds;
    op.flops += event.flops;
    op.bytes += event.bytes;
  }
  return ops;
}

}  // namespace weft::bench
