#include "weft/backends/gpu/sensors.h"

#include "weft/bench/timing.h"
#include "weft/runtime/registry.h"
#include "weft/tests/support.h"

void set_stand_in_card(unsigned long long millijoules, unsigned long long reasons,
                       unsigned processes);

namespace weft::bench {
namespace {

DeviceStatus nvml_status(const std::string& address = "0000:3B:00.0") {
  DeviceStatus status;
  gpu::read_nvml(address, status);
  return status;
}

/// Has the stand-in's sensors, and computes nothing.
class MeteredCard final : public Device {
 public:
  MeteredCard() : Device({}, make_threads(1)) {}

  const DeviceInfo& info() const override { return info_; }
  DeviceStatus status() const override { return nvml_status(); }
  std::shared_ptr<Buffer> allocate(u64) override { return {}; }
  void write(Buffer&, u64, const void*, u64) override {}
  void read(const Buffer&, u64, void*, u64) override {}
  void copy(const Buffer&, u64, Buffer&, u64, u64) override {}
  void fill(Buffer&, u64, u64, u32) override {}
  const Kernel& kernel(const Module&, std::string_view) override { throw std::bad_alloc(); }
  void enqueue(const Kernel&, Grid, std::span<const Argument>) override {}
  bool gemm(const Gemm&) override { return false; }
  void synchronize() override {}
  double time(FunctionRef<void()>) override { return 0; }

 private:
  DeviceInfo info_{.is_gpu = true};
};

/// A step of 100 samples takes half a joule.
struct MeteredSteps final : Subject {
  void verify(Check&) override {}
  u64 run(u64 steps) override {
    set_stand_in_card(millijoules += 500 * steps, reasons, processes);
    return 100 * steps;
  }

  u64 millijoules = u64{1} << 40;
  u64 reasons = 0;
  unsigned processes = 1;
};

TEST_CASE("NVML's readings come in Weft's units, and what it lacks stays empty") {
  set_stand_in_card(u64{5000} << 32, 0, 1);
  const DeviceStatus status = nvml_status();
  CHECK(status.core_clock_mhz == 1410);
  CHECK(status.memory_clock_mhz == 7000);
  CHECK(status.power_watts == 250);
  CHECK(status.temperature_celsius == 83);
  CHECK(status.energy_joules == 5 * 0x1p32);
  CHECK(status.processes == 1);
  CHECK_FALSE(nvml_status("0000:01:00.0").power_watts);
  set_stand_in_card(0, 0, 0);
  CHECK_FALSE(nvml_status().energy_joules);
}

TEST_CASE("heat and a second process disturb a card's round, and its power cap does not") {
  MeteredCard card;
  const auto host = open_device("cpu");
  const auto disturbance = [&](u64 reasons, unsigned processes, bool throttling_disturbs = true) {
    MeteredSteps steps;
    steps.reasons = reasons;
    steps.processes = processes;
    return Rounds({}, {.steps = 1})
        .take(steps, {card, *host, false, throttling_disturbs})
        .disturbance;
  };
  CHECK_FALSE(disturbance(0x4, 1).throttled);
  CHECK_FALSE(disturbance(0x4, 1).card_shared);
  CHECK(disturbance(0x20, 1).cause() == "the device was throttled");
  CHECK_FALSE(disturbance(0x20, 1, false).throttled);
  CHECK(disturbance(0, 2).cause() == "another process was using the card");
}

TEST_CASE("a sample's energy comes from the card's counter") {
  MeteredCard card;
  MeteredSteps steps;
  steps.reasons = 0x40;
  steps.run(1);
  Result result;
  CHECK(keep_running(
            steps, card, 7, 1e-3, [] {}, result)
            .throttled);
  CHECK(result.joules_per_sample.value() == doctest::Approx(0.005));
  CHECK(result.energy_source == "the card's energy counter");
}

TEST_CASE("an AMD card's energy comes from hwmon's power") {
  const test::TempDir devices;
  const std::string folder = "0000:3b:00.0/hwmon/hwmon4/";
  EnergyMeter meter(true);
  const auto read_at = [&](double clock) {
    DeviceStatus status;
    gpu::read_hwmon("0000:3B:00.0", status, devices.path());
    meter.read(status, clock);
    return status;
  };
  CHECK_FALSE(read_at(0).power_watts);
  CHECK_FALSE(meter.joules());

  meter = EnergyMeter(true);
  std::filesystem::create_directories(devices.path(folder));
  devices.write(folder + "freq1_input", "2100000000\n");
  devices.write(folder + "temp1_input", "71000\n");
  devices.write(folder + "power1_input", "300000000\n");
  CHECK(read_at(1).core_clock_mhz == 2100);
  CHECK(read_at(2).temperature_celsius == 71);
  devices.write(folder + "power1_average", "200000000\n");
  read_at(4);
  CHECK(meter.joules() == 300 + 2 * 200);
}

}  // namespace
}  // namespace weft::bench
