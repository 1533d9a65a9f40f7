#include "weft/tests/backends/stand_in/simulator.h"

#include <condition_variable>
#include <mutex>
#include <stdexcept>

#include "weft/tests/backends/ptx/fault.h"

namespace weft::stand_in {
namespace {

struct BrokenRule : std::logic_error {
  using std::logic_error::logic_error;
};

struct Shortage {
  Outcome outcome;
};

std::recursive_mutex one_call;
std::condition_variable_any call_made;

}  // namespace

void rule(bool kept, const char* text) {
  if (!kept) throw BrokenRule(text);
}

Simulator& simulator() {
  static Simulator one;
  return one;
}

void Nodes::take(Nodes& more) {
  std::ranges::move(more.queued, std::back_inserter(queued));
  std::ranges::move(more.held, std::back_inserter(held));
  more = {};
}

void Stream::add(Work work, std::function<bool()> is_ready) {
  rule(!capture_spoilt, "a spoilt capture takes no more work");
  rule(!ruined, "a stream whose capture failed takes no more work");
  Queued queued{std::move(work), std::move(is_ready)};
  if (capture) return capture->queued.push_back(std::move(queued));
  pending.push_back(std::move(queued));
}

bool Stream::advance(u64 position) {
  Simulator& gpus = simulator();
  Simulator::current_cards.push_back(card);
  const std::shared_ptr<void> leave(nullptr, [](void*) { Simulator::current_cards.pop_back(); });
  try {
    while (finished < position && card != gpus.faulted_card) {
      if (pending.front().is_ready && !pending.front().is_ready()) break;
      const Work work = std::move(pending.front().work);
      pending.pop_front();
      ++finished;
      work();
    }
  } catch (const ptx::Fault& fault) {
    gpus.kernel_fault = fault.what();
    gpus.faulted_card = card;
  }
  return finished >= position;
}

Outcome Simulator::attempt(const char* name, FunctionRef<void()> call) {
  const std::lock_guard lock(one_call);
  call_made.notify_all();
  ++counts.driver_calls;
  try {
    call();
    return Outcome::success;
  } catch (const Shortage& shortage) {
    return shortage.outcome;
  } catch (const BrokenRule& broken) {
    broken_rules.push_back(std::string(name) + ": " + broken.what());
    return Outcome::broken_rule;
  } catch (const ptx::Fault& fault) {
    kernel_fault = fault.what();
    faulted_card = current_cards.back();
    return Outcome::faulted;
  }
}

std::vector<std::shared_ptr<Stream>> Simulator::streams() const {
  std::vector<std::shared_ptr<Stream>> all;
  for (const auto& [handle, object] : objects_) {
    if (auto stream = std::dynamic_pointer_cast<Stream>(object)) all.push_back(std::move(stream));
  }
  return all;
}

void Simulator::block_until(FunctionRef<bool()> done) {
  while (!done()) {
    bool has_moved = false;
    for (const auto& stream : streams()) {
      const u64 before = stream->finished;
      if (current_cards.empty() || stream->card != current_cards.back())
        stream->advance(stream->end());
      has_moved |= stream->finished > before;
    }
    if (has_moved) {
      call_made.notify_all();
      continue;
    }
    if (done()) return;
    // In short waits, so that time in which the whole process was stopped does not count.
    constexpr int kMostWaits = 300;
    const u64 calls = counts.driver_calls;
    int waits = 0;
    while (call_made.wait_for(one_call, std::chrono::milliseconds(100)) ==
               std::cv_status::timeout &&
           counts.driver_calls == calls) {
      rule(++waits < kMostWaits, "a card must not wait for ever");
    }
  }
}

void Simulator::run_until(Stream& stream, u64 position) {
  block_until([&] {
    const bool arrived = stream.advance(position);
    current_card();
    return arrived;
  });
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
  if (current_cards.back() == faulted_card) throw Shortage{Outcome::faulted};
  return current_cards.back();
}

u64 Simulator::unallocated_bytes() const {
  u64 free = settings.memory_bytes;
  for (const auto& [address, card] : cards_of_memory_) {
    if (card == current_card()) free -= memory.bytes_from(address);
  }
  return free;
}

u64 Simulator::free_bytes() const {
  return unallocated_bytes() - std::min(unallocated_bytes(), settings.cached_bytes);
}

u64 Simulator::pending_work() const {
  u64 pending = 0;
  for (const auto& stream : streams()) pending += stream->pending.size();
  return pending;
}

void Simulator::outside_capture() {
  for (const auto& [handle, object] : objects_) {
    auto* stream = dynamic_cast<Stream*>(object.get());
    if (stream == nullptr || !stream->capture ||
        stream->capturing_thread != std::this_thread::get_id())
      continue;
    stream->capture_spoilt = true;
    rule(false, "a capture allows no allocating, freeing, loading, uploading or waiting");
  }
}

u64 Simulator::allocate(u64 bytes) {
  outside_capture();
  rule(bytes > 0, "an allocation must not be empty");
  if (bytes > unallocated_bytes()) throw Shortage{Outcome::out_of_memory};
  const u64 address = memory.allocate(bytes);
  cards_of_memory_.emplace(address, current_card());
  ++counts.allocations;
  return address;
}

void Simulator::free(u64 address) {
  outside_capture();
  resolve(address, 1);
  rule(cards_of_memory_.erase(address) == 1, "only the start of an allocation may be freed");
  memory.free(address);
}

void* Simulator::pin(u64 bytes) {
  outside_capture();
  const auto pinned = std::make_shared<Pinned>();
  pinned->card = current_card();
  pinned->bytes.resize(bytes);
  ++counts.allocations;
  return objects_.emplace(pinned->bytes.data(), pinned).first->first;
}

std::byte* Simulator::resolve(u64 address, u64 bytes) const {
  const auto found = cards_of_memory_.find(ptx::GlobalMemory::start_of(address));
  rule(found != cards_of_memory_.end(), "an address must lie in live device memory");
  rule(address % sizeof(float) == 0, "an address must be aligned");
  rule(found->second == current_card(), "memory must belong to the current card");
  rule(address - found->first + bytes <= memory.bytes_from(found->first),
       "a range must end within its allocation");
  return memory.data(address);
}

std::byte* Simulator::resolve_to_write(u64 address, u64 bytes) {
  std::byte* data = resolve(address, bytes);
  memory.mark_written(address, bytes);
  return data;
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
    std::memcpy(resolve_to_write(target, bytes), source, bytes);
  });
}

void Simulator::download(void* target, u64 source, u64 bytes, void* stream) {
  outside_capture();
  get<Stream>(stream)->add([=, this] { std::memcpy(target, resolve(source, bytes), bytes); });
}

void Simulator::copy(u64 target, u64 source, u64 bytes, void* stream) {
  rule(target + bytes <= source || source + bytes <= target, "a copy must not overlap itself");
  get<Stream>(stream)->add([=, this] {
    resolve(target, bytes);
    resolve(source, bytes);
    memory.copy(target, source, bytes);
  });
}

void Simulator::fill(u64 target, u32 pattern, u64 words, void* stream) {
  get<Stream>(stream)->add([=, this] {
    std::fill_n(reinterpret_cast<u32*>(resolve_to_write(target, words * sizeof(u32))), words,
                pattern);
  });
}

void Simulator::synchronize(void* stream) {
  outside_capture();
  const auto waited = get<Stream>(stream);
  run_until(*waited, waited->end());
}

void* Simulator::create_event(bool timed) {
  const auto event = std::make_shared<Event>();
  event->timed = timed;
  return create(event);
}

void Simulator::record(void* event, void* stream) {
  const auto recorded = get<Event>(event);
  recorded->stream = get<Stream>(stream);
  recorded->is_captured = recorded->stream->capture.has_value();
  if (recorded->is_captured) return;
  outside_capture();
  recorded->stream->add([recorded] { recorded->time = std::chrono::steady_clock::now(); });
  recorded->position = recorded->stream->end();
}

// In a graph, a fork's work runs as late as it may, at its join.
void Simulator::wait(void* stream, void* event) {
  const auto awaited = get<Event>(event);
  const auto waiting = get<Stream>(stream);
  if (!awaited->is_captured) {
    outside_capture();
    if (!awaited->stream) return;
    return waiting->add([] {}, [other = awaited->stream,
                                position = awaited->position] { return other->advance(position); });
  }
  Stream& other = *awaited->stream;
  rule(other.capture.has_value(), "a captured event means nothing after its capture");
  if (other.forked_from == waiting.get()) return waiting->capture->take(*other.capture);
  if (!waiting->capture) {
    waiting->capture.emplace();
    waiting->forked_from = &other;
    waiting->capturing_thread = other.capturing_thread;
  }
  rule(waiting->forked_from == &other, "a stream takes part in one capture at a time");
}

void Simulator::wait_on_host(void* event) {
  outside_capture();
  const auto awaited = get<Event>(event);
  if (awaited->stream) run_until(*awaited->stream, awaited->position);
}

float Simulator::milliseconds(void* start, void* stop) const {
  const auto time_at = [this](void* handle) {
    const auto event = get<Event>(handle);
    rule(event->timed && event->stream && event->stream->finished >= event->position,
         "an event must be timed, recorded and complete");
    return event->time;
  };
  return std::chrono::duration<float, std::milli>(time_at(stop) - time_at(start)).count();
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
  get<Stream>(stream)->capturing_thread = std::this_thread::get_id();
}

void* Simulator::end_capture(void* stream) {
  const auto captured = get<Stream>(stream);
  auto nodes = std::exchange(captured->capture, std::nullopt);
  rule(nodes.has_value() && captured->forked_from == nullptr, "only a capture that began can end");
  bool has_loose_fork = false;
  for (const auto& other : streams()) {
    if (other->forked_from != captured.get()) continue;
    has_loose_fork |= !other->capture->queued.empty();
    other->capture.reset();
    other->forked_from = nullptr;
  }
  fail_at(GraphFault::captured_work, captured.get());
  fail_at(GraphFault::end_capture, captured.get());
  rule(!std::exchange(captured->capture_spoilt, false), "a spoilt capture gives no graph");
  rule(!has_loose_fork, "a stream that forks from a capture must join it again");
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
  for (const Queued& node : get<Replay>(replay)->nodes.queued)
    get<Stream>(stream)->add(node.work, node.is_ready);
}

void* Simulator::load(const void* image) {
  outside_capture();
  rule(reinterpret_cast<std::uintptr_t>(image) % 16 == 0, "an image must be aligned");
  return create(settings.loader(image));
}

void* Simulator::find_function(void* code, std::string_view name) {
  outside_capture();  // A driver that loads lazily does it now.
  auto& functions = get<Code>(code)->functions;
  const auto found = functions.find(name);
  rule(found != functions.end(), "a function must be in its module");
  found->second.code = code;
  return &found->second;
}

void Simulator::launch(void* function, Grid grid, u32 height, void* stream,
                       FunctionRef<const void*(std::size_t)> next_argument) {
  const auto* called = static_cast<Function*>(function);
  rule(grid.groups > 0 && grid.groups < (u64{1} << 31), "a grid has 1 to 2^31 - 1 groups");
  rule(grid.group_size > 0 && grid.group_size <= kMaxGroupSize, "a group must fit launch bounds");
  rule(height > 0 && height <= 65535, "a grid's second axis has 1 to 65,535 groups");
  std::vector<u64> arguments;
  for (const u32 bytes : called->parameter_bytes) {
    const std::size_t first = arguments.size();
    arguments.resize(first + ceil_div(bytes, sizeof(u64)));
    std::memcpy(&arguments[first], next_argument(bytes), bytes);
  }
  rule(arguments.size() * sizeof(u64) <= 4096, "arguments take at most 4 KiB");
  compute(stream, [=, this, code = called->code] {
    get<Code>(code);
    called->run(grid, height, arguments);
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
