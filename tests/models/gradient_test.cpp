#include "weft/models/selftest/toy_task.h"
#include "weft/tests/models/slope.h"

namespace weft::test {
namespace {

Slope slope_of(Device& device, const ToyTask& task, const std::string& name,
               FirstLayer first_layer) {
  return {device, task.network(name, 0.25F), task.data, loss_for(task.task), 0.3F, first_layer};
}

}  // namespace

TEST_CASE("every architecture's gradients match finite differences") {
  const auto device = open_device("cpu", {.threads = 1});
  for (const Task kind : {Task::binary, Task::multiclass, Task::regression}) {
    const ToyTask task(kind, 23, /*shared_table=*/kind == Task::regression);
    for (const std::string& name : architecture_names()) {
      INFO(name << " for task " << static_cast<int>(kind));
      slope_of(*device, task, name, FirstLayer::by_cost).check_finite_differences();
    }
  }
}

TEST_CASE("every backend, in both forms of the first layer, gives the CPU's gradients") {
  const auto cpu = open_device("cpu", {.threads = 1});
  const ToyTask task(Task::multiclass, 37);
  on_each_backend([&](Device& device) {
    for (const std::string& name : architecture_names()) {
      INFO(name);
      const Slope expected = slope_of(*cpu, task, name, FirstLayer::each_sample);
      check_same_gradients(expected, slope_of(device, task, name, FirstLayer::each_distinct_id));
    }
  });
}

}  // namespace weft::test
