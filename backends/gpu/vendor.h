// All that the shared CUDA and HIP host code asks of a vendor. Each calls.h gives the driver's
// calls the same names, and each vendor's folder defines what is declared here.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "weft/runtime/device.h"

#ifdef WEFT_VENDOR_HIP
#include "weft/backends/hip/calls.h"
#else
#include "weft/backends/cuda/calls.h"
#endif

namespace weft::gpu {

/// Throws unless the call succeeded. `action` says what was being done.
void check(Status status, std::string_view action);

/// Throws what a driver or one of its libraries reported.
[[noreturn]] void fail_in_driver(bool out_of_memory, std::string_view action,
                                 std::string_view reason);

inline constexpr const char* kHostMeminfo = "/proc/meminfo";

struct Card {
  /// Turns from the vendor's library to Weft's own kernel, and says so in `info`.
  void use_portable_gemm(const std::string& reason = {}) {
    has_blas = info.multiplies_halves = false;
    info.gemm = "portable kernel" + (reason.empty() ? "" : " (" + reason + ")");
  }

  DeviceInfo info;
  std::string architecture;  ///< "sm_80" or "gfx90a".
  std::string pci_address;
  /// Where Linux counts the card's memory, if it manages that and may fill it with cached files.
  std::string meminfo;
  std::string shortcoming;  ///< Why this build cannot use the card, or nothing.
  std::string fp32_flaw;    ///< Why the library would not multiply in true FP32, or nothing.
  /// With a workspace of their own, the libraries put no allocations into a graph. This is NVIDIA's
  /// advice for Hopper, and rocBLAS's default for most cards.
  u64 workspace_bytes = u64{32} << 20;
  bool has_blas = false;
  bool has_epilogues = false;
  bool has_graphs = false;
};

/// Starts the driver. At least 1, or an Error that says why there is none.
int count_cards();
Card describe_card(int ordinal);

/// The form of a module that the card can load, or an Error that says how to build it.
const void* image_for(const Card& card, const Module& module);

/// Adds the clocks and the power, where the system tells them.
void read_sensors(const Card& card, DeviceStatus& status);

/// c[m×n] = op(a) · op(b) + beta · c, in BLAS's column-major terms.
struct ColumnGemm {
  bool transpose_a;
  bool transpose_b;
  int m;
  int n;
  int k;
  const void* a;
  int lda;
  const void* b;
  int ldb;
  float beta;
  void* c;
  int ldc;
  ElementType factor_type;
  ElementType result_type;  ///< Of the bias too.
};

struct BlasSetup {
  Precision precision;
  void* workspace;  ///< In device memory.
  u64 workspace_bytes;
};

/// The vendor's matrix product. Its card must be current for every call.
class Blas {
 public:
  virtual ~Blas() = default;
  virtual void bind(Stream stream) = 0;
  /// Whether it can round FP32 factors to a reduced precision as it reads them.
  virtual bool rounds_factors() const = 0;
  virtual void gemm(const ColumnGemm& problem) = 0;
};

/// The vendor's matrix product with a bias for each row of c, and ReLU if asked.
class Epilogues {
 public:
  virtual ~Epilogues() = default;
  /// Returns what queues the product, or nothing if the library has no kernel for it.
  virtual std::function<void(Stream)> plan(const ColumnGemm& problem, const void* bias,
                                           bool relu) = 0;
};

/// For a card that has_blas, and for one that has_epilogues.
std::unique_ptr<Blas> open_blas(const BlasSetup& setup);
std::unique_ptr<Epilogues> open_epilogues(const BlasSetup& setup);

}  // namespace weft::gpu
