#include <fmt/format.h>
#include <fmt/ranges.h>

#include "weft/backends/gpu/gpu_device.h"
#include "weft/backends/plugin.h"

namespace weft::gpu {
namespace {

Card card_as_used(int ordinal) {
  Card card = describe_card(ordinal);
  card.info.backend = kBackendName;
  card.info.index = ordinal;
  card.info.is_gpu = true;
  card.info.max_buffer_bytes = card.info.memory_bytes;
  const GemmChoice choice = gemm_choice();
  require(card.has_blas || choice != GemmChoice::library || !card.shortcoming.empty(),
          "WEFT_GEMM is 'library', but {} has only the {}", card.info.id(), card.info.gemm);
  if (choice == GemmChoice::portable) card.use_portable_gemm();
  card.info.multiplies_halves = card.has_blas;
  if (!graphs_allowed()) card.has_graphs = false;
  if (!card.has_graphs) card.info.driver += kNoGraphs;
  return card;
}

class GpuBackend final : public Backend {
 public:
  // Cards keep the driver's numbers, even where one before them cannot be used.
  std::vector<DeviceInfo> devices() override {
    std::vector<DeviceInfo> devices;
    for (int ordinal = 0, count = count_cards(); ordinal < count; ++ordinal) {
      Card card = card_as_used(ordinal);
      if (card.shortcoming.empty()) devices.push_back(std::move(card.info));
    }
    if (devices.empty()) fail(ErrorCode::unavailable, "{}", fmt::join(warnings(), "; "));
    return devices;
  }

  std::vector<std::string> warnings() override {
    std::vector<std::string> lines;
    for (int ordinal = 0, count = count_cards(); ordinal < count; ++ordinal) {
      const Card card = card_as_used(ordinal);
      if (!card.shortcoming.empty()) lines.push_back(card.info.name + " " + card.shortcoming);
    }
    return lines;
  }

  std::shared_ptr<Device> open(u32 index, const DeviceOptions& options,
                               std::shared_ptr<Threads> threads) override {
    Card card = card_as_used(static_cast<int>(index));
    if (options.precision == Precision::fp32 && card.has_blas && !card.fp32_flaw.empty()) {
      require(gemm_choice() != GemmChoice::library, "WEFT_GEMM is 'library', but in fp32 {}",
              card.fp32_flaw);
      card.use_portable_gemm(card.fp32_flaw);
    }
    return open_card(std::move(card), options, std::move(threads));
  }
};

}  // namespace
}  // namespace weft::gpu

weft::Backend& weft::plugin_backend() {
  static gpu::GpuBackend backend;
  return backend;
}
