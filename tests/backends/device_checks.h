// What every backend must do, for real devices and the stand-in alike.
#pragma once

#include "weft/runtime/device.h"

namespace weft::test {

/// Every word of the kernel dialect.
void check_dialect(Device& device);

/// Recording, transfers, their order, and running out of memory.
void check_device_interface(Device& device);

/// WEFT_DEVICE_MEMORY, on devices from `open`.
void check_memory_limit(FunctionRef<std::shared_ptr<Device>()> open);

/// The largest error of a product of values in [-1, 1), on views with offsets and strides, over all
/// transposes, with and without accumulation. A change outside the result counts as an error.
double product_error(Device& device, u64 m, u64 n, u64 k);

}  // namespace weft::test
