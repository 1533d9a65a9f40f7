#include "weft/tests/backends.h"
#include "weft/tests/backends/step_checks.h"

namespace weft::test {
namespace {

/// Calls `check(open)` for OpenCL in its own forms and in a GPU's, and for any card.
template <class Check>
void on_each_queue(const Check& check) {
  using Choice = std::pair<std::string, const char*>;
  for (const Choice& choice : {Choice{"opencl", nullptr}, Choice{"opencl", "gpu"},
                               Choice{"cuda", nullptr}, Choice{"hip", nullptr}}) {
    INFO(choice.first << std::string(choice.second != nullptr ? " in a GPU's forms" : ""));
    const ScopedVariable forms("WEFT_OPENCL_FORMS", choice.second);
    if (const auto device = open_or_skip(choice.first)) check(device);
  }
}

}  // namespace

TEST_CASE("a device's plan is the host's, word for word") {
  on_each_queue([](const auto& device) { check_plans_equal_the_hosts(*device); });
}

TEST_CASE("many steps at once give the bits of single steps") {
  on_each_queue([](const auto& device) { check_graphs_give_the_bits_of_single_steps(*device); });
}

TEST_CASE("fused steps agree with general ones and with the CPU") {
  on_each_queue([](const auto& device) {
    check_fused_steps_follow_general_ones(*device);
    check_large_steps_follow_the_cpu(*device);
  });
}

TEST_CASE("rows that do not fit a device are streamed") {
  on_each_queue([](const auto& device) {
    const ScopedVariable limit("WEFT_DEVICE_MEMORY", "1500000");
    check_streamed_rows_give_the_same_bits(*device, *open_device(device->info().id()));
  });
}

TEST_CASE("a run on a device stops at any step, and resumes to the same bytes") {
  on_each_queue(check_runs_stop_and_resume_at_any_step);
}

TEST_CASE("small tables train, overflow and predict in queued steps") {
  on_each_queue(check_small_tables);
}

TEST_CASE("a divergence among many queued steps names its own") {
  on_each_queue(check_divergence_names_its_step);
}

}  // namespace weft::test
