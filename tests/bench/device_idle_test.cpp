#include "weft/bench/profile/device_idle.h"

#include <thread>

#include "weft/bench/profile/profile.h"
#include "weft/bench/request.h"
#include "weft/bench/timing.h"
#include "weft/tests/ops/devices.h"

namespace weft::bench {
namespace {

void pause_for(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

/// A queue that computes nothing and keeps a timetable, so that a busy machine does not slow it.
class Timetable final : public Device {
 public:
  Timetable() : Device({}, make_threads(1)), cpu_(open_device("cpu")) {}

  void queue(double seconds) {
    free_at_ = std::max(free_at_, now_seconds()) + seconds;
    ++status_.launches;
  }

  const DeviceInfo& info() const override { return cpu_->info(); }
  DeviceStatus status() const override { return status_; }
  std::shared_ptr<Buffer> allocate(u64 bytes) override { return cpu_->allocate(bytes); }
  void write(Buffer&, u64, const void*, u64) override {}
  void read(const Buffer&, u64, void*, u64) override {}
  void copy(const Buffer&, u64, Buffer&, u64, u64) override {}
  void fill(Buffer&, u64, u64, u32) override {}
  const Kernel& kernel(const Module& module, std::string_view name) override {
    return cpu_->kernel(module, name);
  }
  /// The kernel that holds the queue takes its rounds last.
  void enqueue(const Kernel&, Grid, std::span<const Argument> arguments) override {
    queue(1e-5 * static_cast<double>(arguments.back().bits));
  }
  bool gemm(const Gemm&) override { return false; }
  void synchronize() override {
    const double start = now_seconds();
    pause_for(free_at_ - start);
    status_.waited_seconds += now_seconds() - start;
    ++status_.waits;
  }
  double time(FunctionRef<void()>) override { return 0; }

 private:
  std::shared_ptr<Device> cpu_;
  DeviceStatus status_;
  double free_at_ = 0;
};

struct KnownSteps final : Subject {
  void verify(Check&) override {}
  u64 run(u64 steps) override {
    for (u64 step = 0; step < steps; ++step) {
      pause_for(on_host);
      device.queue(on_device);
    }
    device.synchronize();
    return steps;
  }

  Timetable device;
  double on_host = 0;
  double on_device = 0;
};

Result queue_figures_of(double on_host, double on_device) {
  KnownSteps steps;
  steps.on_host = on_host;
  steps.on_device = on_device;
  Result result{.spec = {.batch_size = 1}};
  Rounds rounds(result.spec, {.runs = 1, .steps = 16});
  rounds.take(steps, {steps.device, steps.device});
  rounds.report(result);
  measure_device_idle(steps, steps.device, result);
  return result;
}

TEST_CASE("a device is idle where its host is the slower, and not where the host is merely busy") {
  const Result starved = queue_figures_of(0.03, 0.003);
  CHECK(starved.launches_per_step == 1);
  CHECK(starved.waits_per_step == 1.0 / 16);
  CHECK(starved.device_idle_share > 0.5);
  CHECK(starved.device_idle_share < 0.95);
  CHECK(starved.host_bound);
  CHECK_CONTAINS(queue_text(starved), "host-bound");

  const Result fed = queue_figures_of(0.015, 0.04);
  CHECK(fed.host_busy_share > 0.25);
  CHECK_FALSE(fed.host_bound);
}

TEST_CASE("a queue's counts are those of the timed steps, and the CPU has none") {
  const Plan plan{.cases = {{.workload = "upload", .shape = "1"}, {.workload = "launch"}},
                  .timing = {.runs = 2, .steps = 4}};
  const Result on_cpu = run_plan(plan, {"cpu:0"}).results.at(0);
  CHECK(on_cpu.timed());
  CHECK_FALSE(on_cpu.launches_per_step);
  CHECK_FALSE(on_cpu.device_idle_share);
  if (!test::open_or_skip("opencl")) return;
  const ResultFile file = run_plan(plan, {"opencl:0"});
  CHECK(file.results.at(0).uploaded_bytes_per_step == 1 << 20);
  CHECK(file.results.at(1).launches_per_step == 1);
  CHECK(file.results.at(1).uploaded_bytes_per_step == 0);
  CHECK(file.results.at(1).device_idle_share.has_value());
}

TEST_CASE("a profile copes with ops that run once for many steps, and leaves out validation") {
  Timetable device;
  OpRecorder recorder(device);
  for (int step = 0; step < 8; ++step) {
    if (step % 4 == 0) recorder.add({.name = "plan batches", .seconds = 4});
    recorder.add({.name = "fused layers", .seconds = 1});
    recorder.add({.name = "fused layers", .seconds = 2});
    recorder.add({.name = "fused update", .seconds = 3});
  }
  recorder.add({.name = "fused layers", .seconds = 100});
  recorder.drop_since_last_step();
  REQUIRE(recorder.training_steps() == 8);
  const Profile profile =
      analyse(recorder.totals(8), {8, 32}, {{"FMA peak", 1}, 1, 0, 0, {{"memory", 1}}});
  const TextTable table = profile_table(profile);
  const auto cells = [&](std::size_t row) {
    return table.rows.at(row)[0] + "|" + table.rows[row][2] + "|" + table.rows[row][3];
  };
  CHECK(cells(0) == "plan batches|1 in 4 steps|1.00 s");
  CHECK(cells(1) == "fused layers||1.00 s");
  CHECK(cells(2) == "fused layers 2||2.00 s");
  CHECK(cells(4) == "all||7.00 s");
  CHECK(profile_notes(profile).back() ==
        "Kernel variants: batches planned on the device, fused layers, fused update.");
}

}  // namespace
}  // namespace weft::bench
