// Run once with CUDA's calls and once with HIP's.
#include "weft/runtime/profiler.h"
#include "weft/tests/backends/stand_in/fixture.h"

namespace weft::test {

TEST_CASE_FIXTURE(StandIn, "the device does what every backend must") {
  const auto device = open();
  check_device_interface(*device);
  check_dialect(*device);
  CHECK(product_error(*device, 19, 33, 7) < 1e-5);
  CHECK(product_error(*device, 1, 1, 40) < 1e-5);
  check_memory_limit([] { return open(); });
}

TEST_CASE_FIXTURE(StandIn, "WEFT_GEMM=portable does without BLAS") {
  const ScopedVariable portable("WEFT_GEMM", "portable");
  const auto device = open();
  const Tensor x = zeros(*device, 1, 1);
  CHECK(!device->gemm({x, x, x}));
  CHECK(device->info().gemm == "portable kernel");
  check_device_interface(*device);
}

TEST_CASE_FIXTURE(StandIn,
                  "the host runs ahead: a step is an upload beside the queue and a graph") {
  const auto device = open();
  const AddTwo add(*device);
  const Tensor batch = make_tensor(*device, 1, 100'000);
  const std::vector<float> values(batch.size());
  const auto replay = device->record(add.step);
  gpus.counts = {};
  for (int step = 0; step < 8; ++step) {
    const u64 pending = gpus.pending_work();
    upload(*device, batch, values.data());
    replay();
    CHECK(gpus.pending_work() > pending);
  }
  CHECK(gpus.counts.overlapped_uploads == 8);
  CHECK(gpus.counts.replays == 8);
  CHECK(gpus.counts.launches == 0);
  CHECK(gpus.counts.allocations == 0);
  CHECK(download(*device, add.total)[0] == 16);
}

TEST_CASE_FIXTURE(StandIn, "a recording may hold another, and runs op by op for a profiler") {
  struct : Profiler {
    void add(const ProfileEvent&) override { ++events; }
    int events = 0;
  } profiler;
  const auto device = open();
  const AddTwo add(*device);
  device->set_profiler(&profiler);
  const auto once = device->record(add.step);
  const auto twice = device->record([&] { once(), once(); });
  CHECK(profiler.events == 0);
  twice();
  CHECK(profiler.events == 2);
  device->set_profiler(nullptr);
  twice();
  CHECK(gpus.counts.replays == 1);
  CHECK(download(*device, add.total)[0] == 8);
}

TEST_CASE_FIXTURE(StandIn, "a step that cannot be recorded is refused, and the device goes on") {
  const auto device = open();
  const AddTwo add(*device);
  const float one = 1;
  CHECK_FAILS_WITH(device->record([&] { zeros(*device, 1, 1); }), "but not allocate");
  CHECK_FAILS_WITH(device->record([&] { upload(*device, add.total, &one); }), "but not upload");
  CHECK_FAILS_WITH(device->record([&] { download(*device, add.total); }), "but not download");
  int runs = 0;
  CHECK_FAILS_WITH(device->record([&] {
    add.step();
    require(++runs == 1, "fails while it is captured");
  }),
                   "fails while it is captured");
  device->record(add.step)();
  CHECK(download(*device, add.total)[0] == 2);
}

TEST_CASE_FIXTURE(StandIn, "memory outlives the work queued on it, and the device that made it") {
  Tensor survivor;
  for (int round = 0; round < 2; ++round) {
    const auto device = open();
    AddTwo(*device).step();
    survivor = zeros(*device, 2, 2);
  }
  CHECK(gpus.leaks() > 0);
}

TEST_CASE_FIXTURE(StandIn, "a card with no room to open says so, and keeps nothing") {
  gpus.settings.memory_bytes = 1 << 20;
  ErrorCode code{};
  try {
    open();
  } catch (const Error& error) {
    code = error.code();
  }
  CHECK(code == ErrorCode::out_of_memory);
}

TEST_CASE_FIXTURE(StandIn, "cached files leave room on a card that shares the host's memory") {
  // The host code asks Linux, whose cache holds this program at least.
  constexpr u64 kRoom = 1 << 20;
  const u64 left_once_open = open()->status().free_bytes;
  gpus.settings.memory_bytes -= left_once_open - kRoom;
  gpus.settings.cached_bytes = kRoom;
  CHECK(!open()->info().is_integrated);
  CHECK(open()->status().free_bytes == 0);
  gpus.settings.integrated_cards = 2;
  const auto device = open();
  CHECK(device->info().is_integrated);
  CHECK(device->status().free_bytes >= kRoom);
  const auto buffer = device->allocate(kRoom);
  CHECK(device->status().free_bytes <= gpus.settings.memory_bytes - kRoom);
}

TEST_CASE_FIXTURE(StandIn, "what the driver could not run is refused before it is asked") {
  const auto device = open();
  const Tensor x = zeros(*device, 1, 4);
  CHECK_FAILS_WITH(launch(*device, test_kernels(), "reverse_fours", {u64{1} << 32, 1}, {x, x}),
                   "runs at most");
  const Module unbuilt{"unbuilt", test_kernels().kernels};
  CHECK_FAILS_WITH(device->kernel(unbuilt, "echo"), "module unbuilt has no");
}

TEST_CASE_FIXTURE(StandIn, "a driver with no card is explained") {
  gpus.settings.cards = 0;
  CHECK_FAILS_WITH(plugin_backend().devices(), "found no");
}

TEST_CASE_FIXTURE(StandIn, "the stand-in catches what the documents forbid") {
  gpus.current_cards = {0};
  void* stream = gpus.create<stand_in::Stream>();
  const u64 memory = gpus.allocate(16);
  const auto verdict = [&](FunctionRef<void()> calls) {
    gpus.attempt("test", calls);
    const auto broken = std::exchange(gpus.broken_rules, {});
    return broken.empty() ? "allowed" : broken.front();
  };
  CHECK_CONTAINS(verdict([&] { gpus.begin_capture(stream), gpus.allocate(4); }),
                 "capture allows no");
  CHECK_CONTAINS(verdict([&] { gpus.end_capture(stream); }), "spoilt");
  CHECK_CONTAINS(verdict([&] { gpus.upload(memory, &memory, 8, stream); }), "pinned");
  CHECK_CONTAINS(verdict([&] { gpus.fill(memory, 0, 5, stream), gpus.synchronize(stream); }),
                 "within its allocation");
  CHECK_CONTAINS(verdict([&] {
                   gpus.fill(memory, 0, 4, stream);
                   gpus.free(memory);
                   gpus.synchronize(stream);
                 }),
                 "live device memory");
  gpus.destroy<stand_in::Stream>(stream);
}

TEST_CASE_FIXTURE(StandIn, "the registry cannot reach the stand-in") {
  for (const BackendReport& backend : list_backends()) {
    for (const DeviceInfo& device : backend.devices) CHECK(device.name != "stand-in");
  }
}

}  // namespace weft::test
