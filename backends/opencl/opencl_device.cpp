#include "weft/backends/opencl/opencl_device.h"

#include <array>
#include <map>

#include "weft/backends/opencl/blas.h"
#include "weft/backends/opencl/gemm_verdicts.h"
#include "weft/backends/opencl/program.h"
#include "weft/backends/queue_meter.h"
#include "weft/runtime/gemm_contest.h"
#include "weft/runtime/kernel_table.h"
#include "weft/runtime/memory_ledger.h"
#include "weft/runtime/profiler.h"
#include "weft/runtime/transfers.h"

namespace weft::opencl {
namespace {

class OpenclBuffer final : public Buffer {
 public:
  OpenclBuffer(u64 bytes, Memory memory, std::shared_ptr<MemoryLedger> ledger)
      : Buffer(bytes, nullptr), memory_(std::move(memory)), ledger_(std::move(ledger)) {
    ledger_->add(bytes);
  }
  ~OpenclBuffer() override { ledger_->remove(bytes()); }

  cl_mem memory() const { return memory_.get(); }

 private:
  Memory memory_;
  std::shared_ptr<MemoryLedger> ledger_;
};

/// Each device has its own, since setting a kernel's arguments is not thread-safe.
class OpenclKernel final : public Kernel {
 public:
  OpenclKernel(const KernelEntry& entry, cl_program program, cl_device_id device)
      : Kernel(entry),
        function_(
            create<Function>(entry.name, clCreateKernel, program, std::string(entry.name).c_str())),
        largest_group_(query<std::size_t>(clGetKernelWorkGroupInfo, function_.get(), device,
                                          CL_KERNEL_WORK_GROUP_SIZE)) {}

  void enqueue(cl_command_queue queue, Grid grid, std::span<const Argument> arguments) const {
    if (grid.group_size > largest_group_) {
      fail(ErrorCode::device,
           "opencl: kernel {} needs groups of {} items, and this driver runs it in at most {}; use "
           "another backend or driver",
           entry().name, grid.group_size, largest_group_);
    }
    cl_uint index = 0;
    const auto pass = [&](std::size_t bytes, const void* value) {
      check(clSetKernelArg(function_.get(), index++, bytes, value), entry().name);
    };
    for (const Argument& argument : arguments) {
      if (argument.kind == ArgumentKind::pointer) {
        cl_mem memory = argument.buffer != nullptr ? memory_of(*argument.buffer) : nullptr;
        pass(sizeof(cl_mem), &memory);
      }
      pass(argument.bytes(), &argument.bits);
    }
    const std::size_t local = grid.group_size;
    const std::size_t global = checked_product(grid.groups, grid.group_size);
    check(clEnqueueNDRangeKernel(queue, function_.get(), 1, nullptr, &global, &local, 0, nullptr,
                                 nullptr),
          entry().name);
  }

 private:
  Function function_;
  std::size_t largest_group_;  ///< The kernel's registers may allow less than the device does.
};

Context create_context(const Adapter& adapter) {
  const std::array<cl_context_properties, 3> properties{
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(adapter.platform), 0};
  return create<Context>("opening the device", clCreateContext, properties.data(), 1,
                         &adapter.device, nullptr, nullptr);
}

/// It shares the queue, but the host goes on.
class OpenclDownload final : public Download {
 public:
  OpenclDownload(cl_command_queue queue, u64 most_bytes)
      : queue_(queue), words_(ceil_div(most_bytes, sizeof(u32))) {}
  ~OpenclDownload() override { clFinish(queue_); }

  void start(const Tensor& source) override {
    const u64 bytes = source.size() * element_bytes(source.type());
    require(bytes <= words_.size() * sizeof(u32), "a download of {} bytes has no room", bytes);
    cl_event event = nullptr;
    check(clEnqueueReadBuffer(queue_, memory_of(source.buffer()), CL_FALSE, source.byte_offset(),
                              bytes, words_.data(), 0, nullptr, &event),
          "downloading");
    done_.reset(event);
  }

  const u32* finish() override {
    cl_event event = done_.get();
    check(clWaitForEvents(1, &event), "downloading");
    return words_.data();
  }

 private:
  cl_command_queue queue_;
  std::vector<u32> words_;
  Event done_;
};

class OpenclDevice final : public Device, public GemmContest, private Transfers {
 public:
  OpenclDevice(const Adapter& adapter, const DeviceOptions& options, std::shared_ptr<Threads> pool)
      : Device(options, std::move(pool)),
        adapter_(adapter),
        context_(create_context(adapter)),
        queue_(create<Queue>("making a queue", clCreateCommandQueue, context_.get(), adapter.device,
                             0)) {
    if (adapter.gemm != GemmChoice::portable) blas_.emplace(*this, queue());
  }

  ~OpenclDevice() override { clFinish(queue()); }

  const DeviceInfo& info() const override { return adapter_.info; }

  // OpenCL does not tell what other processes hold.
  DeviceStatus status() const override { return meter_.added_to(ledger_->status(room())); }

  std::shared_ptr<Buffer> allocate(u64 bytes) override {
    if (bytes > room() || !ledger_->allows(bytes)) ledger_->refuse(info(), bytes, room());
    if (bytes > info().max_buffer_bytes) {
      fail(ErrorCode::out_of_memory,
           "{}: out of memory: {} ({} bytes) needed in one buffer, which holds at most {} ({} "
           "bytes)",
           info().id(), format_bytes(bytes), bytes, format_bytes(info().max_buffer_bytes),
           info().max_buffer_bytes);
    }
    cl_int status = CL_SUCCESS;
    Memory memory(clCreateBuffer(context_.get(), CL_MEM_READ_WRITE, bytes, nullptr, &status));
    if (status == CL_SUCCESS && info().is_gpu) status = claim(memory.get());
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES ||
        status == CL_OUT_OF_HOST_MEMORY) {
      ledger_->refuse(info(), bytes, room());
    }
    check(status, "allocating");
    return std::make_shared<OpenclBuffer>(bytes, std::move(memory), ledger_);
  }

  // A blocking write would wait for the whole queue. From a copy, the host can run ahead.
  void write(Buffer& target, u64 byte_offset, const void* source, u64 bytes) override {
    meter_.add_upload(bytes);
    if (bytes > kUploadSlots * kUploadSlotBytes / 2) {
      return check(meter_.blocked([&] {
        return clEnqueueWriteBuffer(queue(), memory_of(target), CL_TRUE, byte_offset, bytes, source,
                                    0, nullptr, nullptr);
      }),
                   "uploading");
    }
    for (u64 done = 0; done < bytes; done += kUploadSlotBytes) {
      const u64 piece = std::min(kUploadSlotBytes, bytes - done);
      const u64 slot = uploads_++ % kUploadSlots;
      await(uploaded_[slot]);
      cl_event event = nullptr;
      char* staged = staging_.get() + slot * kUploadSlotBytes;
      std::memcpy(staged, static_cast<const char*>(source) + done, piece);
      check(clEnqueueWriteBuffer(queue(), memory_of(target), CL_FALSE, byte_offset + done, piece,
                                 staged, 0, nullptr, &event),
            "uploading");
      uploaded_[slot].reset(event);
    }
    check(clFlush(queue()), "uploading");
  }

  void read(const Buffer& source, u64 byte_offset, void* target, u64 bytes) override {
    check(meter_.wait([&] {
      return clEnqueueReadBuffer(queue(), memory_of(source), CL_TRUE, byte_offset, bytes, target, 0,
                                 nullptr, nullptr);
    }),
          "downloading");
  }

  void copy(const Buffer& source, u64 source_byte_offset, Buffer& target, u64 target_byte_offset,
            u64 bytes) override {
    check(clEnqueueCopyBuffer(queue(), memory_of(source), memory_of(target), source_byte_offset,
                              target_byte_offset, bytes, 0, nullptr, nullptr),
          "copying");
    count_launch();
  }

  // NVIDIA's driver is reported to hang or fault on a fill of 2 GiB or more.
  void fill(Buffer& target, u64 byte_offset, u64 bytes, u32 pattern) override {
    constexpr u64 kPieceBytes = u64{256} << 20;
    for (u64 done = 0; done < bytes; done += kPieceBytes) {
      check(clEnqueueFillBuffer(queue(), memory_of(target), &pattern, sizeof pattern,
                                byte_offset + done, std::min(kPieceBytes, bytes - done), 0, nullptr,
                                nullptr),
            "filling");
    }
    count_launch();
  }

  const Kernel& kernel(const Module& module, std::string_view name) override {
    return kernels_.find(module, name, [&](const KernelEntry& entry) {
      Program& program = programs_[&module];
      if (!program) program = build_program(context_.get(), adapter_.device, info(), module);
      return std::make_unique<OpenclKernel>(entry, program.get(), adapter_.device);
    });
  }

  void enqueue(const Kernel& kernel, Grid grid, std::span<const Argument> arguments) override {
    static_cast<const OpenclKernel&>(kernel).enqueue(queue(), grid, arguments);
    count_launch();
  }

  bool gemm(const Gemm& problem) override {
    if (!blas_ || !blas_->gemm(problem)) return false;
    count_launch();
    return true;
  }

  bool library_wins(const Gemm& problem, FunctionRef<bool()> measure) override {
    return adapter_.gemm == GemmChoice::automatic ? verdicts_.library_wins(problem, measure)
                                                  : adapter_.gemm == GemmChoice::library;
  }

  Transfers* transfers() override { return this; }

  void synchronize() override {
    check(meter_.wait([&] { return clFinish(queue()); }), "waiting for the device");
  }

  // By the host's clock: a profiling queue slows every launch, and drivers time markers unevenly.
  double time(FunctionRef<void()> work) override {
    check(meter_.blocked([&] { return clFinish(queue()); }), "waiting for the device");
    const double start = now_seconds();
    work();
    synchronize();
    return now_seconds() - start;
  }

  // OpenCL 1.2 has no graphs. The flush starts the device while the host prepares the next batch.
  std::function<void()> record(std::function<void()> step) override {
    return [this, step = std::move(step)] {
      step();
      check(clFlush(queue()), "starting a step");
    };
  }

 private:
  static constexpr u64 kUploadSlots = 16;
  static constexpr u64 kUploadSlotBytes = u64{1} << 20;

  std::unique_ptr<Download> make_download(u64 most_bytes) override {
    return std::make_unique<OpenclDownload>(queue(), most_bytes);
  }

  cl_command_queue queue() const { return queue_.get(); }
  u64 room() const { return ledger_->room(info().memory_bytes); }

  void await(const Event& awaited) {
    cl_event event = awaited.get();
    if (event == nullptr) return;
    check(meter_.blocked([&] { return clWaitForEvents(1, &event); }), "waiting for the device");
  }

  void count_launch() {
    if (!meter_.add_launches(1)) return;
    cl_event mark = nullptr;
    check(clEnqueueMarkerWithWaitList(queue(), 0, nullptr, &mark), "queueing work");
    marks_.front().reset(mark);
    std::rotate(marks_.begin(), marks_.begin() + 1, marks_.end());
    check(clFlush(queue()), "queueing work");
    await(marks_.front());
  }

  /// GPU drivers allocate on first use, so running out would surface in some later kernel.
  cl_int claim(cl_mem memory) const {
    const cl_int status = clEnqueueMigrateMemObjects(
        queue(), 1, &memory, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, nullptr, nullptr);
    return status == CL_SUCCESS ? clFinish(queue()) : status;
  }

  Adapter adapter_;
  Context context_;
  Queue queue_;
  std::shared_ptr<MemoryLedger> ledger_ = std::make_shared<MemoryLedger>(device_memory_limit());
  QueueMeter meter_;
  std::array<Event, QueueMeter::kMarks> marks_;
  std::map<const Module*, Program> programs_;
  KernelTable kernels_;
  std::optional<Blas> blas_;
  GemmVerdicts verdicts_{adapter_.info};
  std::unique_ptr<char[]> staging_ =
      std::make_unique_for_overwrite<char[]>(kUploadSlots * kUploadSlotBytes);
  std::array<Event, kUploadSlots> uploaded_;
  u64 uploads_ = 0;
};

}  // namespace

cl_mem memory_of(const Buffer& buffer) {
  const auto* own = dynamic_cast<const OpenclBuffer*>(&buffer);
  require(own != nullptr, "opencl: a tensor belongs to another backend's device");
  return own->memory();
}

std::shared_ptr<Device> open_adapter(const Adapter& adapter, const DeviceOptions& options,
                                     std::shared_ptr<Threads> threads) {
  return std::make_shared<OpenclDevice>(adapter, options, std::move(threads));
}

}  // namespace weft::opencl
