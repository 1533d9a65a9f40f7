#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include "rows.h"
#include "weft/models/train.h"
#include "weft/runtime/profiler.h"
#include "weft/support/interrupt.h"
#include "weft/support/text.h"

// What the module's files share: values on their way to Python, and work without the GIL.
namespace weft::python {

namespace nb = nanobind;

template <class T>
nb::object array_of(std::vector<T> values, u64 width) {
  auto* const held = new std::vector<T>(std::move(values));
  const nb::capsule owner(held, [](void* p) noexcept { delete static_cast<std::vector<T>*>(p); });
  return nb::cast(nb::ndarray<nb::numpy, T>(held->data(), {held->size() / width, width}, owner));
}

/// A message may quote a path or a cell that is not UTF-8.
nb::object text_of(std::string_view text);
nb::dict dict_of(const Metrics& metrics);
nb::dict progress_of(const TrainProgress& now);
void warn_of(const Notes& notes);

TrainOptions options_of(const std::string& json);
/// How a model reads new rows, given the estimator's parameters.
ReadOptions reading_for(const Model& model, const std::string& json);

/// Runs work without the GIL, and lets its hooks call back. After a Python exception, which may be
/// Ctrl-C's, the work is stopped before the exception goes on.
class Unlocked {
 public:
  void run(FunctionRef<void()> work) {
    try {
      const nb::gil_scoped_release released;
      const auto ask = [this] { return may_go_on(); };
      const InterruptScope scope(ask);
      work();
    } catch (const Error&) {
      if (!raised_) throw;
    }
    if (raised_) std::rethrow_exception(raised_);
  }

  bool call(FunctionRef<void()> python) {
    if (raised_) return false;
    const nb::gil_scoped_acquire held;
    try {
      python();
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    } catch (const nb::python_error&) {
      raised_ = std::current_exception();
    }
    return !raised_;
  }

  /// Cheap enough to ask often: another thread may keep the GIL for milliseconds.
  bool may_go_on() {
    constexpr double kSecondsBetweenLooks = 0.1;
    if (now_seconds() < last_look_ + kSecondsBetweenLooks) return !raised_;
    last_look_ = now_seconds();
    return call([] {});
  }

 private:
  std::exception_ptr raised_;
  double last_look_ = now_seconds();
};

void bind_scoring(nb::class_<Model>& model);
void bind_ranking(nb::module_& module);
void bind_sweep(nb::module_& module);

}  // namespace weft::python
