#include "weft/tests/backends/stand_in/simulator.h"

#include <cmath>
#include <stdexcept>

#include "weft/runtime/profiler.h"
#include "weft/runtime/registry.h"

namespace weft::stand_in {
namespace {

struct BrokenRule : std::logic_error {
  using std::logic_error::logic_error;
};

struct Shortage {
  Outcome outcome;
};

}  // namespace

void rule(bool kept, const char* text) {
  if (!kept) throw BrokenRule(text);
}

Simulator& simulator() {
  static Simulator one;
  return one;
}

void Stream::add(Work work) {
  rule(!capture_spoilt, "a spoilt capture takes no more work");
  rule(!ruined, "a stream whose capture failed takes no more work");
  if (capture) return capture->push_back(std::move(work));
  pending.push_back(std::move(work));
}

void Stream::run_until(u64 position) {
  while (finished < position) {
    const Work work = std::move(pending.front());
    pending.pop_front();
    ++finished;
    work();
  }
}

Outcome Simulator::attempt(const char* name, FunctionRef<void()> call) {
  ++counts.driver_calls;
  try {
    call();
    return Outcome::success;
  } catch (const Shortage& shortage) {
    return shortage.outcome;
  } catch (const BrokenRule& broken) {
    broken_rules.push_back(std::string(name) + ": " + broken.what());
    return Outcome::broken_rule;
  }
}

void Simulator::check_card(int card) const {
  rule(card >= 0 && card < settings.cards, "a card's number must exist");
}

int Simulator::count_cards() const {
  if (settings.cards == 0) throw Shortage{Outcome::no_device};
  return settings.cards;
}

int Simulator::current_card() const {
  rule(!current_cards.empty(), "a card must be current");
  return current_cards.back();
}

u64 Simulator::free_bytes() const {
  u64 free = settings.memory_bytes;
  for (const auto& [address, allocation] : memory_) {
    if (allocation.card == current_card()) free -= allocation.storage.buffer().bytes();
  }
  return free;
}

u64 Simulator::pending_work() const {
  u64 pending = 0;
  for (const auto& [handle, object] : objects_) {
    if (const auto* stream = dynamic_cast<Stream*>(object.get())) pending += stream->pending.size();
  }
  return pending;
}

void Simulator::outside_capture() {
  for (const auto& [handle, object] : objects_) {
    auto* stream = dynamic_cast<Stream*>(object.get());
    if (stream == nullptr || !stream->capture) continue;
    stream->capture_spoilt = true;
    rule(false, "a capture allows no allocating, freeing, loading, uploading or waiting");
  }
}

Device& Simulator::host_device() {
  if (!host_device_) host_device_ = open_device("cpu");
  return *host_device_;
}

u64 Simulator::allocate(u64 bytes) {
  outside_capture();
  rule(bytes > 0, "an allocation must not be empty");
  if (bytes > free_bytes()) throw Shortage{Outcome::out_of_memory};
  const Tensor storage = make_tensor(host_device(), 1, ceil_div(bytes, sizeof(float)));
  weft::fill(host_device(), storage, NAN);
  const u64 address = next_address_;
  next_address_ += round_up(bytes, 256) + 256;
  memory_.emplace(address, Allocation{storage, current_card()});
  ++counts.allocations;
  return address;
}

void Simulator::free(u64 address) {
  outside_capture();
  from_address_on(address);
  rule(memory_.erase(address) == 1, "only the start of an allocation may be freed");
}

void* Simulator::pin(u64 bytes) {
  outside_capture();
  const auto pinned = std::make_shared<Pinned>();
  pinned->card = current_card();
  pinned->bytes.resize(bytes);
  ++counts.allocations;
  return objects_.emplace(pinned->bytes.data(), pinned).first->first;
}

Tensor Simulator::from_address_on(u64 address) const {
  const auto after = memory_.upper_bound(address);
  rule(after != memory_.begin(), "an address must lie in live device memory");
  const auto& [start, allocation] = *std::prev(after);
  const u64 skipped = (address - start) / sizeof(float);
  rule(skipped <= allocation.storage.size(), "an address must lie in live device memory");
  rule(address % sizeof(float) == 0, "an address must be aligned");
  rule(allocation.card == current_card(), "memory must belong to the current card");
  return allocation.storage.view(skipped, 1, allocation.storage.size() - skipped);
}

float* Simulator::resolve(u64 address, u64 bytes) const {
  const Tensor rest = from_address_on(address);
  rule(bytes <= rest.size() * sizeof(float), "a range must end within its allocation");
  return rest.host_data();
}

void Simulator::upload(u64 target, const void* source, u64 bytes, void* stream) {
  outside_capture();
  const auto check_source = [this, source, bytes] {
    const auto after = objects_.upper_bound(source);
    const auto* pinned =
        after != objects_.begin() ? dynamic_cast<Pinned*>(std::prev(after)->second.get()) : nullptr;
    rule(pinned != nullptr && static_cast<const std::byte*>(source) + bytes <=
                                  pinned->bytes.data() + pinned->bytes.size(),
         "an upload is asynchronous only from live pinned memory");
  };
  check_source();
  if (stream != compute_stream_) ++counts.overlapped_uploads;
  get<Stream>(stream)->add([=, this] {
    check_source();
    std::memcpy(resolve(target, bytes), source, bytes);
  });
}

void Simulator::download(void* target, u64 source, u64 bytes, void* stream) {
  outside_capture();
  get<Stream>(stream)->add([=, this] { std::memcpy(target, resolve(source, bytes), bytes); });
}

void Simulator::copy(u64 target, u64 source, u64 bytes, void* stream) {
  rule(target + bytes <= source || source + bytes <= target, "a copy must not overlap itself");
  get<Stream>(stream)->add(
      [=, this] { std::memcpy(resolve(target, bytes), resolve(source, bytes), bytes); });
}

void Simulator::fill(u64 target, u32 pattern, u64 words, void* stream) {
  get<Stream>(stream)->add([=, this] {
    std::fill_n(reinterpret_cast<u32*>(resolve(target, words * sizeof(u32))), words, pattern);
  });
}

void Simulator::synchronize(void* stream) {
  outside_capture();
  const auto waited = get<Stream>(stream);
  waited->run_until(waited->end());
}

void* Simulator::create_event(bool timed) {
  const auto event = std::make_shared<Event>();
  event->timed = timed;
  return create(event);
}

void Simulator::record(void* event, void* stream) {
  outside_capture();
  const auto recorded = get<Event>(event);
  recorded->stream = get<Stream>(stream);
  recorded->stream->add([recorded] { recorded->seconds = now_seconds(); });
  recorded->position = recorded->stream->end();
}

void Simulator::wait(void* stream, void* event) {
  outside_capture();
  const auto awaited = get<Event>(event);
  if (!awaited->stream) return;
  get<Stream>(stream)->add(
      [other = awaited->stream, position = awaited->position] { other->run_until(position); });
}

void Simulator::wait_on_host(void* event) {
  outside_capture();
  const auto awaited = get<Event>(event);
  if (awaited->stream) awaited->stream->run_until(awaited->position);
}

float Simulator::milliseconds(void* start, void* stop) const {
  const auto seconds_at = [this](void* handle) {
    const auto event = get<Event>(handle);
    rule(event->timed && event->stream && event->stream->finished >= event->position,
         "an event must be timed, recorded and complete");
    return event->seconds;
  };
  return static_cast<float>((seconds_at(stop) - seconds_at(start)) * 1000);
}

void Simulator::fail_at(GraphFault point, Stream* ruined) const {
  if (settings.graph_fault != point) return;
  if (ruined != nullptr) ruined->ruined = true;
  throw Shortage{Outcome::refused};
}

void Simulator::begin_capture(void* stream) {
  outside_capture();
  fail_at(GraphFault::begin_capture);
  get<Stream>(stream)->capture.emplace();
}

void* Simulator::end_capture(void* stream) {
  const auto captured = get<Stream>(stream);
  auto nodes = std::exchange(captured->capture, std::nullopt);
  rule(nodes.has_value(), "only a capture that began can end");
  fail_at(GraphFault::captured_work, captured.get());
  fail_at(GraphFault::end_capture, captured.get());
  rule(!std::exchange(captured->capture_spoilt, false), "a spoilt capture gives no graph");
  const auto graph = std::make_shared<Graph>();
  graph->nodes = std::move(*nodes);
  return create(graph);
}

void* Simulator::instantiate(void* graph) {
  fail_at(GraphFault::instantiate);
  const auto replay = std::make_shared<Replay>();
  replay->nodes = get<Graph>(graph)->nodes;
  return create(replay);
}

void Simulator::replay(void* replay, void* stream) {
  outside_capture();
  ++counts.replays;
  compute_stream_ = stream;
  get<Stream>(stream)->add([graph = get<Replay>(replay)] {
    for (const Work& node : graph->nodes) node();
  });
}

void* Simulator::load(const void* image, std::string_view Module::*form) {
  outside_capture();
  const auto code = std::make_shared<Code>();
  for (const Module* module : settings.modules) {
    if ((module->*form).data() == image) code->module = module;
  }
  rule(code->module != nullptr, "an image must be this vendor's form of a module");
  rule(reinterpret_cast<std::uintptr_t>(image) % 16 == 0, "an image must be aligned");
  return create(code);
}

void* Simulator::find_function(void* code, std::string_view name) {
  outside_capture();  // A driver that loads lazily does it now.
  const auto kernels = get<Code>(code)->module->kernels;
  const auto entry = std::ranges::find(kernels, name, &KernelEntry::name);
  rule(entry != kernels.end(), "a function must be in its module");
  return &functions_.emplace_back(Function{&*entry, code});
}

void Simulator::launch(void* function, Grid grid, void* stream,
                       FunctionRef<const void*(std::size_t)> next_argument) {
  const Function called = *static_cast<Function*>(function);
  rule(grid.groups > 0 && grid.groups < (u64{1} << 31), "a grid has 1 to 2^31 - 1 groups");
  rule(grid.group_size > 0 && grid.group_size <= kMaxGroupSize, "a group must fit launch bounds");
  std::vector<Argument> copied;
  for (const ArgumentKind kind : called.entry->parameters) {
    Argument& argument = copied.emplace_back(u64{0});
    argument.kind = kind;
    std::memcpy(&argument.bits, next_argument(argument.bytes()), argument.bytes());
  }
  compute(stream, [=, this] {
    get<Code>(called.code);
    std::vector<Argument> arguments = copied;
    for (Argument& argument : arguments) {
      if (argument.kind == ArgumentKind::pointer && argument.bits != 0) {
        argument = from_address_on(argument.bits);
      }
    }
    host_device().enqueue(Kernel(*called.entry), grid, arguments);
  });
}

void Simulator::compute(void* stream, Work work) {
  const auto queue = get<Stream>(stream);
  if (queue->capture) {
    fail_at(GraphFault::captured_work, queue.get());
  } else {
    compute_stream_ = stream;
    ++counts.launches;
  }
  queue->add(std::move(work));
}

}  // namespace weft::stand_in
