#pragma once

#include <memory>

#include "weft/runtime/device.h"

// What the steps of a device with a queue must keep, on OpenCL and on the simulated drivers alike.
namespace weft::test {

void check_plans_equal_the_hosts(Device& device);
void check_graphs_give_the_bits_of_single_steps(Device& device);
void check_fused_steps_follow_general_ones(Device& device);
/// Steps whose products and lookups are too large to share a launch.
void check_large_steps_follow_the_cpu(Device& device);
/// `cramped` has room for the model and a few batches, but not for 1.5 MB of rows.
void check_streamed_rows_give_the_same_bits(Device& roomy, Device& cramped);
void check_runs_stop_and_resume_at_any_step(const std::shared_ptr<Device>& device);
void check_small_tables(const std::shared_ptr<Device>& device);
void check_divergence_names_its_step(const std::shared_ptr<Device>& device);

}  // namespace weft::test
