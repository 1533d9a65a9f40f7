#include "weft/backends/gpu/gpu_device.h"

#include <map>

#include "weft/backends/gpu/buffer.h"
#include "weft/backends/gpu/products.h"
#include "weft/backends/gpu/transfers.h"
#include "weft/backends/gpu/uploader.h"
#include "weft/runtime/kernel_table.h"
#include "weft/runtime/launch_sharing.h"

namespace weft::gpu {
namespace {

constexpr std::string_view kRecording = "recording a step";

/// Runs `last` after `work`, even if that throws. Unlike a destructor, it may throw itself.
void finally(FunctionRef<void()> work, FunctionRef<void()> last) {
  try {
    work();
  } catch (...) {
    last();
    throw;
  }
  last();
}

class GpuKernel final : public Kernel {
 public:
  GpuKernel(const KernelEntry& entry, Code code) : Kernel(entry), code_(code) {
    check(code_find(&function_, code, std::string(entry.name).c_str()), entry.name);
  }

  void enqueue(Stream stream, Grid grid, std::span<const Argument> arguments) const {
    PackedArguments packed;
    pack(grid, arguments, packed);
    check(launch_function(function_, grid, 1, stream, packed), entry().name);
  }

  /// A driver loads a function when it is asked for it, and most runs share no launch.
  void load_shared_form() const {
    if (shared_form_ != nullptr) return;
    const std::string name = dialect::kSharedPrefix + std::string(entry().name);
    check(code_find(&shared_form_, code_, name.c_str()), name);
  }

  /// Queues as many of the launches as one can hold, and returns their number.
  u32 enqueue_shared(Stream stream, u32 group_size,
                     std::span<const LaunchSharing::Launch> launches) const {
    SharedArguments shared;
    for (std::size_t i = 0; i < launches.size() && !shared.is_full(); ++i) {
      PackedArguments packed;
      pack({launches[i].groups, group_size}, launches[i].arguments, packed);
      shared.add(static_cast<u32>(launches[i].groups), packed);
    }
    const Grid grid{shared.most_groups(), group_size};
    check(launch_function(shared_form_, grid, shared.launches(), stream, shared), entry().name);
    return shared.launches();
  }

 private:
  void pack(Grid grid, std::span<const Argument> arguments, PackedArguments& packed) const {
    require(grid.groups <= most_groups(grid.group_size),
            "kernel {}: {} runs at most {} groups of {} items at once, not {}", entry().name,
            kBackendName, most_groups(grid.group_size), grid.group_size, grid.groups);
    for (const Argument& argument : arguments) {
      packed.add(argument.buffer != nullptr
                     ? std::bit_cast<u64>(floats_of(*argument.buffer, argument.bits))
                     : argument.bits,
                 argument.bytes());
    }
  }

  Code code_;
  Function function_ = nullptr;
  mutable Function shared_form_ = nullptr;
};

class GpuDevice final : public Device, public LaunchSharing {
 public:
  GpuDevice(Card card, const DeviceOptions& options, std::shared_ptr<Threads> pool)
      : Device(options, std::move(pool)),
        card_(std::move(card)),
        session_(std::make_shared<Session>(card_)),
        uploader_(session_) {
    const auto alone = session_->exclude_captures();
    const auto scope = session_->enter();
    marks_.reserve(QueueMeter::kMarks);
    while (marks_.size() < QueueMeter::kMarks) {
      marks_.emplace_back(session_, "opening the card", event_create, kUntimedEvent);
    }
    if (card_.has_blas) products_.emplace(*this, session_, card_);
  }

  ~GpuDevice() override {
    const auto alone = session_->exclude_captures();
    const auto scope = session_->enter();
    static_cast<void>(stream_synchronize(stream()));
    products_.reset();
  }

  const DeviceInfo& info() const override { return card_.info; }

  DeviceStatus status() const override {
    DeviceStatus status = session_->ledger().status(session_->free_bytes());
    read_sensors(card_, status);
    return meter().added_to(status);
  }

  std::shared_ptr<Buffer> allocate(u64 bytes) override {
    refuse_in_recording("allocate");
    return make_buffer(session_, info(), bytes);
  }

  void write(Buffer& target, u64 byte_offset, const void* source, u64 bytes) override {
    refuse_in_recording("upload");
    const auto scope = session_->enter();
    uploader_.send(address_of(target, byte_offset), source, bytes);
  }

  void read(const Buffer& source, u64 byte_offset, void* target, u64 bytes) override {
    refuse_in_recording("download");
    const auto scope = session_->enter();
    // A copy to pageable memory may itself wait for the queue.
    check(meter().blocked([&] {
      return copy_to_host(target, address_of(source, byte_offset), bytes, stream());
    }),
          "downloading");
    synchronize();
  }

  void copy(const Buffer& source, u64 source_byte_offset, Buffer& target, u64 target_byte_offset,
            u64 bytes) override {
    if (mode_ == Mode::rehearsing) return;
    const auto scope = session_->enter();
    check(copy_on_device(address_of(target, target_byte_offset),
                         address_of(source, source_byte_offset), bytes, stream()),
          "copying");
    count_launches(1);
  }

  void fill(Buffer& target, u64 byte_offset, u64 bytes, u32 pattern) override {
    if (mode_ == Mode::rehearsing) return;
    const auto scope = session_->enter();
    check(fill_words(address_of(target, byte_offset), pattern, bytes / sizeof pattern, stream()),
          "filling");
    count_launches(1);
  }

  const Kernel& kernel(const Module& module, std::string_view name) override {
    return kernels_.find(module, name, [&](const KernelEntry& entry) {
      const auto scope = session_->enter();
      const auto loaded = modules_.try_emplace(&module, session_, "loading kernels", code_load,
                                               image_for(card_, module));
      return std::make_unique<GpuKernel>(entry, loaded.first->second.get());
    });
  }

  void enqueue(const Kernel& kernel, Grid grid, std::span<const Argument> arguments) override {
    if (mode_ == Mode::rehearsing) return;
    const auto scope = session_->enter();
    static_cast<const GpuKernel&>(kernel).enqueue(stream(), grid, arguments);
    count_launches(1);
  }

  void enqueue_together(const Kernel& kernel, u32 group_size,
                        std::span<const Launch> launches) override {
    const auto scope = session_->enter();
    const auto& own = static_cast<const GpuKernel&>(kernel);
    own.load_shared_form();
    while (mode_ != Mode::rehearsing && !launches.empty()) {
      launches = launches.subspan(own.enqueue_shared(stream(), group_size, launches));
      count_launches(1);
    }
  }

  bool gemm(const Gemm& problem) override { return gemm_with_bias(problem, {}, false); }

  bool gemm_with_bias(const Gemm& problem, const Tensor& bias, bool relu) override {
    const auto scope = session_->enter();
    if (!products_ || !products_->multiply(problem, bias, relu)) return false;
    if (mode_ != Mode::rehearsing) count_launches(1);
    return true;
  }

  Transfers* transfers() override { return &transfers_; }

  void synchronize() override {
    refuse_in_recording("wait");
    const auto scope = session_->enter();
    check(meter().wait([&] { return stream_synchronize(stream()); }), "waiting for the device");
  }

  double time(FunctionRef<void()> work) override {
    refuse_in_recording("time");
    const auto scope = session_->enter();
    const OwnedEvent start(session_, "timing", event_create, 0U);
    const OwnedEvent stop(session_, "timing", event_create, 0U);
    check(event_record(start.get(), stream()), "timing");
    work();
    check(event_record(stop.get(), stream()), "timing");
    check(meter().wait([&] { return event_synchronize(stop.get()); }), "waiting for the device");
    float milliseconds = 0;
    check(event_milliseconds(&milliseconds, start.get(), stop.get()), "timing");
    return milliseconds / 1000.0;
  }

  std::function<void()> record(std::function<void()> step) override {
    if (mode_ != Mode::running) return step;
    if (std::exchange(graphs_refused_, false)) post_notice(without_graphs("WEFT_GRAPHS is 0"));
    if (!card_.has_graphs) return step;
    std::shared_ptr<const Recording> recording;
    try {
      recording = make_recording(step);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::device && error.code() != ErrorCode::out_of_memory) throw;
      card_.has_graphs = false;
      card_.info.driver += kNoGraphs;
      post_notice(
          without_graphs(fmt::format("a step could not be made a graph ({})", error.what())));
      return step;
    }
    return [this, step = std::move(step), recording = std::move(recording)] {
      if (profiler() != nullptr || mode_ != Mode::running) return step();
      const auto scope = session_->enter();
      check(replay_launch(recording->replay.get(), stream()), "replaying a step");
      count_launches(recording->launches);
    };
  }

 private:
  enum class Mode { running, rehearsing, capturing };

  struct Recording {
    Owned<Replay, replay_destroy> replay;
    u64 launches;
  };

  Stream stream() const { return stream_; }
  QueueMeter& meter() const { return session_->meter(); }

  /// The card must be current. An event that was never recorded counts as complete.
  void count_launches(u64 count) {
    if (mode_ == Mode::capturing) {
      captured_launches_ += count;
    } else if (meter().add_launches(count)) {
      check(event_record(marks_[next_mark_].get(), stream()), "queueing work");
      next_mark_ = (next_mark_ + 1) % marks_.size();
      check(meter().blocked([&] { return event_synchronize(marks_[next_mark_].get()); }),
            "waiting for the device");
    }
  }

  void refuse_in_recording(std::string_view verb) const {
    require(mode_ == Mode::running,
            "{}: a recorded step may launch, multiply, copy and fill, but not {}", kBackendName,
            verb);
  }

  std::string without_graphs(std::string_view reason) const {
    return fmt::format("{}: {}, so kernels are launched one by one, which is slower", info().id(),
                       reason);
  }

  void direct_to(Stream stream) {
    stream_ = stream;
    if (products_) products_->bind(stream);
  }

  /// A profiler would wait for each op, so it is set aside meanwhile.
  void run_as(Mode mode, const std::function<void()>& step) {
    Profiler* const kept = profiler();
    const auto enter = [this](Mode entered, Profiler* profiler) {
      mode_ = entered;
      set_profiler(profiler);
      if (products_) products_->set_rehearsing(entered == Mode::rehearsing);
    };
    enter(mode, nullptr);
    finally(step, [&] { enter(Mode::running, kept); });
  }

  std::shared_ptr<Recording> make_recording(const std::function<void()>& step) {
    const auto alone = session_->exclude_captures();
    const auto scope = session_->enter();
    // Nothing may be loaded or allocated during a capture, so a rehearsal does all that first.
    run_as(Mode::rehearsing, step);
    // ROCm never again runs work on a stream whose capture failed, so captures have their own.
    // It is kept while they succeed, since a hipBLASLt handle serves only 64 streams in its life.
    auto recorder = recorder_ ? std::move(recorder_)
                              : std::make_unique<Owned<Stream, stream_destroy>>(
                                    session_, kRecording, stream_create, kNonBlockingStream);
    Owned<Graph, graph_destroy> graph(session_);
    finally(
        [&] {
          direct_to(recorder->get());
          capture(step, graph);
        },
        [&] { direct_to(session_->stream()); });
    recorder_ = std::move(recorder);
    return std::make_shared<Recording>(
        Recording{{session_, kRecording, replay_create, graph.get(), 0ULL}, captured_launches_});
  }

  /// The thread leaves capture whatever happens. Others may go on launching and copying.
  void capture(const std::function<void()>& step, Owned<Graph, graph_destroy>& graph) {
    const auto end = [&](Graph* captured) { return capture_end(stream(), captured); };
    captured_launches_ = 0;
    check(capture_begin(stream(), kThreadLocalCapture), kRecording);
    Status ended = kSuccess;
    finally([&] { run_as(Mode::capturing, step); }, [&] { ended = graph.acquire(end); });
    check(ended, kRecording);
  }

  Card card_;
  std::shared_ptr<Session> session_;
  Stream stream_ = session_->stream();       ///< Another one during a capture.
  bool graphs_refused_ = !graphs_allowed();  ///< And the user has not heard so yet.
  std::unique_ptr<Owned<Stream, stream_destroy>> recorder_;
  Uploader uploader_;
  GpuTransfers transfers_{session_,
                          [this] { return mode_ == Mode::rehearsing ? nullptr : stream(); }};
  std::optional<Products> products_;
  std::map<const Module*, Owned<Code, code_unload>> modules_;
  KernelTable kernels_;
  std::vector<OwnedEvent> marks_;
  std::size_t next_mark_ = 0;
  Mode mode_ = Mode::running;
  u64 captured_launches_ = 0;
};

}  // namespace

bool graphs_allowed() {
  const std::string_view choice = setting("WEFT_GRAPHS");
  require(choice.empty() || choice == "0" || choice == "1", "WEFT_GRAPHS is '{}': choose 0 or 1",
          choice);
  return choice != "0";
}

std::shared_ptr<Device> open_card(Card card, const DeviceOptions& options,
                                  std::shared_ptr<Threads> threads) {
  return std::make_shared<GpuDevice>(std::move(card), options, std::move(threads));
}

}  // namespace weft::gpu
