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

struct Card {
  DeviceInfo info;
  std::string architecture;  ///< "sm_80" or "gfx90a".
  std::string pci_address;
  std::string shortcoming;  ///< Why this build cannot use the card, or nothing.
  bool has_blas = false;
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
  const float* a;
  int lda;
  const float* b;
  int ldb;
  float beta;
  float* c;
  int ldc;
};

/// The vendor's matrix product, bound to a stream. Its card must be current for every call.
class Blas {
 public:
  virtual ~Blas() = default;
  virtual void gemm(const ColumnGemm& problem) = 0;
};

/// For a card that has_blas.
std::unique_ptr<Blas> open_blas(Stream stream, Precision precision);

}  // namespace weft::gpu
