// A machine with several GPUs, as the vendors' documents describe them, at their least forgiving:
// work runs only when something waits for it, freeing waits for nothing, new memory holds NaNs, and
// the host cannot follow a device address. A Loader says how kernels run.
#pragma once

#include <array>
#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "weft/runtime/device.h"
#include "weft/tests/backends/ptx/global_memory.h"

namespace weft::stand_in {

using Work = std::function<void()>;

/// Each has its own error code. `broken_rule` is the caller's fault, and `faulted` a kernel's.
enum class Outcome { success, out_of_memory, no_device, broken_rule, refused, faulted };

/// Where a driver that dislikes a graph says so.
enum class GraphFault { none, begin_capture, captured_work, end_capture, instantiate };

/// Throws, to the nearest Simulator::attempt(), unless the rule is kept.
void rule(bool kept, const char* text);

/// What a handle stands for. It may be used only while its card is current.
struct Object {
  virtual ~Object() = default;
  int card = -1;
};

struct Queued {
  Work work;
  std::function<bool()> is_ready;  ///< If set, its stream stops here until this says yes.
};

/// Captured work, and what lives as long as any graph of it.
struct Nodes {
  std::vector<Queued> queued;
  std::vector<std::shared_ptr<void>> held;

  void take(Nodes& more);
};

struct Stream : Object {
  std::deque<Queued> pending;
  u64 finished = 0;
  std::optional<Nodes> capture;
  Stream* forked_from = nullptr;  ///< The stream whose capture this one has joined.
  std::thread::id capturing_thread;
  bool capture_spoilt = false;
  bool ruined = false;  ///< As in ROCm, by a capture that failed.

  void add(Work work, std::function<bool()> is_ready = {});
  u64 end() const { return finished + pending.size(); }
  /// Runs its work up to `position`, and returns whether it got there.
  bool advance(u64 position);
};

struct Event : Object {
  bool timed = false;
  std::shared_ptr<Stream> stream;  ///< Where it was last recorded.
  u64 position = 0;
  bool is_captured = false;
  std::chrono::steady_clock::time_point time;
};

struct Graph : Object {
  Nodes nodes;
};

struct Replay : Object {
  Nodes nodes;
};

struct Function {
  std::vector<u32> parameter_bytes;
  /// `height` is the grid's second axis. Each argument starts on a word of its own.
  std::function<void(Grid grid, u32 height, std::span<const u64> arguments)> run;
  const void* code = nullptr;
};

struct Code : Object {
  std::string_view image;
  std::map<std::string, Function, std::less<>> functions;
};

/// Finds the kernels in an image. A ptx::Fault from it or from them is a fault on the card.
using Loader = std::function<std::shared_ptr<Code>(const void* image)>;

struct Pinned : Object {
  std::vector<std::byte> bytes;
};

struct Settings {
  int cards = 2;
  int integrated_cards = 0;  ///< The first ones.
  u64 memory_bytes = u64{1} << 30;
  u64 cached_bytes = 0;  ///< Of files. They are not reported free, and give way to an allocation.
  int version = 0;       ///< Of the driver. 0 is one that supports everything.
  std::string architecture;  ///< Empty is one that the build supports.
  std::array<int, 3> blas_version{13, 0, 0};
  Loader loader;
  GraphFault graph_fault = GraphFault::none;
  bool has_epilogue_kernels = true;
  int nccl_version = 22809;  ///< 0 for a machine without it.
};

struct Counts {
  u64 launches = 0;  ///< Of kernels and products, outside graphs.
  u64 replays = 0;
  u64 driver_calls = 0;    ///< Every call of the driver and of its libraries.
  u64 fused_products = 0;  ///< With a bias; rehearsed and captured ones too.
  u64 products_of_halves = 0;
  u64 products_into_halves = 0;
  u64 allocations = 0;
  u64 bytes_between_cards = 0;
  u64 captured_exchanges = 0;
  u64 overlapped_uploads = 0;  ///< On another stream than the last launch.
};

class Simulator {
 public:
  Settings settings;
  Counts counts;
  std::vector<std::string> broken_rules;
  /// Why a kernel failed. From then on so does every call that needs its card, as in CUDA.
  std::string kernel_fault;
  int faulted_card = -1;
  ptx::GlobalMemory memory;
  static inline thread_local std::vector<int> current_cards;  ///< The last one is current.
  int context_holds = 0;
  static inline thread_local bool error_unread =
      false;  ///< HIP keeps the last error until it is read.

  /// Runs one call of the driver.
  Outcome attempt(const char* name, FunctionRef<void()> call);

  /// Within a call: lets other threads make theirs, and other cards run, until `done`. Waiting for
  /// half a minute in which no call is made breaks a rule.
  void block_until(FunctionRef<bool()> done);

  void check_card(int card) const;
  int count_cards() const;
  int current_card() const;
  /// As the driver reports it.
  u64 free_bytes() const;
  /// Handles and allocations that were never released.
  u64 leaks() const { return objects_.size() + cards_of_memory_.size() + context_holds; }
  u64 pending_work() const;

  /// For the calls that a capture does not allow, and that spoil it.
  void outside_capture();

  template <class Kind>
  void* create(std::shared_ptr<Kind> object = std::make_shared<Kind>()) {
    object->card = current_card();
    return objects_.emplace(object.get(), object).first->first;
  }

  template <class Kind>
  std::shared_ptr<Kind> get(const void* handle) const {
    const auto found = objects_.find(handle);
    auto object =
        found != objects_.end() ? std::dynamic_pointer_cast<Kind>(found->second) : nullptr;
    rule(object != nullptr, "a handle must be live and of the right kind");
    rule(object->card == current_card(), "a handle's card must be current");
    return object;
  }

  template <class Kind>
  void destroy(void* handle) {
    get<Kind>(handle);
    objects_.erase(handle);
  }

  u64 allocate(u64 bytes);
  void free(u64 address);
  void* pin(u64 bytes);
  /// The memory behind a range of device addresses, which must lie in one live allocation.
  std::byte* resolve(u64 address, u64 bytes) const;
  std::byte* resolve_to_write(u64 address, u64 bytes);

  void upload(u64 target, const void* source, u64 bytes, void* stream);
  void download(void* target, u64 source, u64 bytes, void* stream);
  void copy(u64 target, u64 source, u64 bytes, void* stream);
  void fill(u64 target, u32 pattern, u64 words, void* stream);

  void synchronize(void* stream);
  void* create_event(bool timed);
  void record(void* event, void* stream);
  void wait(void* stream, void* event);
  void wait_on_host(void* event);
  float milliseconds(void* start, void* stop) const;

  void begin_capture(void* stream);
  void* end_capture(void* stream);
  void* instantiate(void* graph);
  void replay(void* replay, void* stream);

  void* load(const void* image);
  void* find_function(void* code, std::string_view name);
  /// `next_argument` gives the address of each argument in turn, given its size.
  void launch(void* function, Grid grid, u32 height, void* stream,
              FunctionRef<const void*(std::size_t bytes)> next_argument);
  /// Queues work that counts as a launch.
  void compute(void* stream, Work work);

 private:
  u64 unallocated_bytes() const;
  std::vector<std::shared_ptr<Stream>> streams() const;
  void run_until(Stream& stream, u64 position);
  void fail_at(GraphFault point, Stream* ruined = nullptr) const;

  std::map<void*, std::shared_ptr<Object>, std::less<>> objects_;
  std::map<u64, int> cards_of_memory_;  ///< By each allocation's address.
  const void* compute_stream_ = nullptr;
};

Simulator& simulator();

}  // namespace weft::stand_in
