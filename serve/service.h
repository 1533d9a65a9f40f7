#pragma once

#include <deque>

#include "weft/serve/http.h"
#include "weft/serve/metrics.h"
#include "weft/serve/model_slot.h"

namespace weft::serve {

/// The routes of docs/serving.md.
class Service final : public Handler {
 public:
  using Log = std::function<void(std::string_view line)>;

  Service(ServeOptions options, Log log);

  /// Swaps in the models whose files have changed.
  void refresh();
  const std::deque<ModelSlot>& slots() const { return slots_; }

  std::optional<Response> screen(const Request& request) override;
  Response refusal(u32 status, const std::string& cause) override;
  bool is_quick(const Request& request) override;
  void answer(std::span<Exchange* const> batch) override;

 private:
  struct Job;

  void route(const Request& request, Job& job) const;
  Response describe(const Job& job) const;
  /// Whether it now waits for its model to run.
  bool begin(Job& job) const;
  static Response finish(const Job& job);
  /// Turns whatever `work` throws into the jobs' responses.
  void guard(std::span<Job* const> jobs, bool reads_request, FunctionRef<void()> work) const;
  void record(const Job& job);

  ServeOptions options_;
  Log log_;
  std::deque<ModelSlot> slots_;
  ServerMetrics metrics_;
};

}  // namespace weft::serve
