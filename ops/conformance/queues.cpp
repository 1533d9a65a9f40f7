#include "weft/ops/conformance/queues.h"

#include "weft/ops/step/fused_queue.h"

namespace weft::conformance {

void on_each_queue(Trial& trial, const IdBatch& batch, Launch launch, u64 dense_elements,
                   FunctionRef<void(OpQueue&)> check) {
  constexpr u64 kFewSamples = 16;
  Device& device = trial.device();
  OpQueue general(device, dense_elements);
  check(general);
  if (device.host() != nullptr) return;
  const bool every_place = batch.max_samples() <= kFewSamples && !trial.small();
  for (u64 taken = 0; taken <= (every_place ? OpList::kBuffers : 0); ++taken) {
    FusedQueue fused(device, batch, dense_elements);
    for (u64 other = 0; other < taken; ++other) {
      const Tensor own = zeros(device, batch.max_samples(), 1);
      if (launch == Launch::on_samples) {
        fused.multiply_add(own, own, own, own);
      } else {
        fused.average(own, own, own, own);
      }
    }
    check(fused);
  }
}

void on_each_queue(Trial& trial, u64 samples, FunctionRef<void(OpQueue&)> check) {
  on_each_queue(trial, IdBatch(trial.device(), {}, samples), Launch::on_samples, 0, check);
}

}  // namespace weft::conformance
