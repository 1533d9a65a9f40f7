#include "weft/backends/gpu/gpu_device.h"

#include <bit>
#include <limits>
#include <map>

#include "weft/backends/gpu/uploader.h"
#include "weft/runtime/kernel_table.h"

namespace weft::gpu {
namespace {

class GpuBuffer final : public Buffer {
 public:
  GpuBuffer(u64 bytes, OwnedMemory memory) : Buffer(bytes, nullptr), memory_(std::move(memory)) {
    memory_.session().ledger().add(bytes);
  }
  ~GpuBuffer() override { memory_.session().ledger().remove(bytes()); }

  Address address() const { return memory_.get(); }

 private:
  OwnedMemory memory_;
};

Address address_of(const Buffer& buffer, u64 byte_offset) {
  const auto* own = dynamic_cast<const GpuBuffer*>(&buffer);
  require(own != nullptr, "{}: a tensor belongs to another backend's device", kBackendName);
  return own->address() + byte_offset;
}

float* floats_of(const Buffer& buffer, u64 offset) {
  return std::bit_cast<float*>(address_of(buffer, offset * sizeof(float)));
}

class GpuKernel final : public Kernel {
 public:
  GpuKernel(const KernelEntry& entry, Code code) : Kernel(entry) {
    check(code_find(&function_, code, std::string(entry.name).c_str()), entry.name);
  }

  void enqueue(Stream stream, Grid grid, std::span<const Argument> arguments) const {
    require(grid.groups <= most_groups(grid.group_size),
            "kernel {}: {} runs at most {} groups of {} items at once, not {}", entry().name,
            kBackendName, most_groups(grid.group_size), grid.group_size, grid.groups);
    PackedArguments packed;
    for (const Argument& argument : arguments) {
      packed.add(argument.buffer != nullptr
                     ? std::bit_cast<u64>(floats_of(*argument.buffer, argument.bits))
                     : argument.bits,
                 argument.bytes());
    }
    check(launch_function(function_, grid, stream, packed), entry().name);
  }

 private:
  Function function_ = nullptr;
};

bool fits_blas(const Tensor& matrix) {
  return std::max(matrix.rows(), matrix.stride()) <= u64{std::numeric_limits<int>::max()};
}

/// A row-major matrix is its own transpose in column-major order, and cᵀ = op(b)ᵀ · op(a)ᵀ.
ColumnGemm in_column_order(const Gemm& problem) {
  const auto& [a, b, c, transpose_a, transpose_b, accumulate] = problem;
  return {.transpose_a = transpose_b,
          .transpose_b = transpose_a,
          .m = static_cast<int>(c.columns()),
          .n = static_cast<int>(c.rows()),
          .k = static_cast<int>(transpose_a ? a.rows() : a.columns()),
          .a = floats_of(b.buffer(), b.offset()),
          .lda = static_cast<int>(b.stride()),
          .b = floats_of(a.buffer(), a.offset()),
          .ldb = static_cast<int>(a.stride()),
          .beta = accumulate ? 1.0F : 0.0F,
          .c = floats_of(c.buffer(), c.offset()),
          .ldc = static_cast<int>(c.stride())};
}

class GpuDevice final : public Device {
 public:
  GpuDevice(Card card, const DeviceOptions& options, std::shared_ptr<Threads> pool)
      : Device(options, std::move(pool)),
        card_(std::move(card)),
        session_(std::make_shared<Session>(card_.info.index)),
        uploader_(session_) {
    const auto alone = exclude_captures();
    const auto scope = session_->enter();
    marks_.reserve(QueueMeter::kMarks);
    while (marks_.size() < QueueMeter::kMarks) {
      marks_.emplace_back(session_, "opening the card", event_create, kUntimedEvent);
    }
    if (card_.has_blas) blas_ = open_blas(stream(), options.precision);
  }

  ~GpuDevice() override {
    const auto alone = exclude_captures();
    const auto scope = session_->enter();
    static_cast<void>(stream_synchronize(stream()));
    blas_.reset();
  }

  const DeviceInfo& info() const override { return card_.info; }

  DeviceStatus status() const override {
    DeviceStatus status = session_->ledger().status(free_bytes());
    read_sensors(card_, status);
    return meter().added_to(status);
  }

  std::shared_ptr<Buffer> allocate(u64 bytes) override {
    refuse_in_recording("allocate");
    return make_buffer(bytes);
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

  bool gemm(const Gemm& problem) override {
    if (!blas_ || !fits_blas(problem.a) || !fits_blas(problem.b) || !fits_blas(problem.c)) {
      return false;
    }
    const auto scope = session_->enter();
    if (mode_ == Mode::rehearsing) {
      rehearse_gemm(problem);
    } else {
      blas_->gemm(in_column_order(problem));
      count_launches(1);
    }
    return true;
  }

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
    if (!card_.has_graphs || mode_ != Mode::running) return step;
    const auto alone = exclude_captures();
    const auto scope = session_->enter();
    // Nothing may be loaded or allocated during a capture, so a rehearsal does all that first.
    run_as(Mode::rehearsing, step);
    captured_launches_ = 0;
    auto replay = std::make_shared<Owned<Replay, replay_destroy>>(
        session_, "recording a step", replay_create, capture(step).get(), 0ULL);
    return
        [this, step = std::move(step), replay = std::move(replay), launches = captured_launches_] {
          if (profiler() != nullptr || mode_ != Mode::running) return step();
          const auto replay_scope = session_->enter();
          check(replay_launch(replay->get(), stream()), "replaying a step");
          count_launches(launches);
        };
  }

 private:
  enum class Mode { running, rehearsing, capturing };

  Stream stream() const { return session_->stream(); }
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

  u64 free_bytes() const {
    const auto scope = session_->enter();
    std::size_t free = 0;
    std::size_t total = 0;
    check(memory_info(&free, &total), "asking for free memory");
    return free;
  }

  std::shared_ptr<Buffer> make_buffer(u64 bytes) {
    OwnedMemory memory(session_);
    const Status status =
        !session_->ledger().allows(bytes) ? kOutOfMemory : memory.acquire(memory_allocate, bytes);
    if (status == kOutOfMemory) session_->ledger().refuse(info(), bytes, free_bytes());
    check(status, "allocating");
    return std::make_shared<GpuBuffer>(bytes, std::move(memory));
  }

  void refuse_in_recording(std::string_view verb) const {
    require(mode_ == Mode::running,
            "{}: a recorded step may launch, multiply, copy and fill, but not {}", kBackendName,
            verb);
  }

  /// BLAS loads a kernel when it first meets a shape and an alignment. This shows it both, with
  /// the result sent to a scratch buffer.
  void rehearse_gemm(const Gemm& problem) {
    constexpr u64 kAlignmentFloats = 64;
    const u64 offset = problem.c.offset() % kAlignmentFloats;
    const u64 extent = (problem.c.rows() - 1) * problem.c.stride() + problem.c.columns();
    const auto scratch = make_buffer((offset + extent) * sizeof(float));
    ColumnGemm rehearsal = in_column_order(problem);
    rehearsal.c = floats_of(*scratch, offset);
    blas_->gemm(rehearsal);
  }

  /// A profiler would wait for each op, so it is set aside meanwhile.
  void run_as(Mode mode, const std::function<void()>& step) {
    struct Restore {
      GpuDevice& device;
      Profiler* profiler;
      ~Restore() {
        device.mode_ = Mode::running;
        device.set_profiler(profiler);
      }
    } const restore{*this, profiler()};
    mode_ = mode;
    set_profiler(nullptr);
    step();
  }

  /// The stream leaves capture whatever happens. Other threads may go on launching and copying.
  Owned<Graph, graph_destroy> capture(const std::function<void()>& step) {
    Owned<Graph, graph_destroy> graph(session_);
    const auto end = [&](Graph* captured) { return capture_end(stream(), captured); };
    check(capture_begin(stream(), kThreadLocalCapture), "recording a step");
    try {
      run_as(Mode::capturing, step);
    } catch (...) {
      static_cast<void>(graph.acquire(end));
      throw;
    }
    check(graph.acquire(end), "recording a step");
    return graph;
  }

  Card card_;
  std::shared_ptr<Session> session_;
  Uploader uploader_;
  std::unique_ptr<Blas> blas_;
  std::map<const Module*, Owned<Code, code_unload>> modules_;
  KernelTable kernels_;
  std::vector<OwnedEvent> marks_;
  std::size_t next_mark_ = 0;
  Mode mode_ = Mode::running;
  u64 captured_launches_ = 0;
};

}  // namespace

std::shared_ptr<Device> open_card(Card card, const DeviceOptions& options,
                                  std::shared_ptr<Threads> threads) {
  return std::make_shared<GpuDevice>(std::move(card), options, std::move(threads));
}

}  // namespace weft::gpu
