// The queues that a step's ops go through, for checks of the general and the fused form of an op.
#pragma once

#include "weft/ops/conformance/trial.h"
#include "weft/ops/step/op_queue.h"

namespace weft::conformance {

/// The launch that the op under test is part of.
enum class Launch { on_samples, of_gradients };

/// Calls `check` with a general queue, and with a fused one if the device fuses. A fused launch has
/// code for each place that an operand can have among its buffers, so for few samples `check` is
/// called once for each number of buffers that other ops can have taken.
void on_each_queue(Trial& trial, const IdBatch& batch, Launch launch, u64 dense_elements,
                   FunctionRef<void(OpQueue&)> check);

/// For an op on samples that uses no ids.
void on_each_queue(Trial& trial, u64 samples, FunctionRef<void(OpQueue&)> check);

}  // namespace weft::conformance
