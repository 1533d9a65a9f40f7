// Frames and columns of any library, through the Arrow PyCapsule interface.
#include "calls.h"
#include "weft/data/read/arrow_cells.h"
#include "weft/support/fail.h"

namespace weft::python {
namespace {

using Kind = ArrowCells::Kind;

template <class Held>
Held& in_capsule(const nb::handle& capsule, const char* name) {
  auto* const held = static_cast<Held*>(PyCapsule_GetPointer(capsule.ptr(), name));
  if (held == nullptr) throw nb::python_error();
  if (held->release == nullptr) fail(ErrorCode::bad_input, "the Arrow data has been read already");
  return *held;
}

std::shared_ptr<ArrowBatches> take_batches(const nb::handle& data) {
  if (!nb::hasattr(data, "__arrow_c_stream__")) {
    const nb::tuple capsules(data.attr("__arrow_c_array__")());
    auto batches = std::make_shared<ArrowBatches>(
        ArrowBatches{arrow_c::Owned(in_capsule<arrow_c::Schema>(capsules[0], "arrow_schema"))});
    batches->arrays.emplace_back(in_capsule<arrow_c::Array>(capsules[1], "arrow_array"));
    return batches;
  }
  arrow_c::Owned stream(
      in_capsule<arrow_c::Stream>(data.attr("__arrow_c_stream__")(), "arrow_array_stream"));
  const auto check = [&](int status) {
    if (status == 0) return;
    const char* const reason = stream.get_last_error(&stream);
    fail(ErrorCode::bad_input, "the frame cannot be read: {}",
         reason != nullptr ? reason : "its library gives no reason");
  };
  auto batches = std::make_shared<ArrowBatches>();
  const nb::gil_scoped_release released;  // A query may run on threads that need the GIL.
  check(stream.get_schema(&stream, &batches->type));
  do {
    check(stream.get_next(&stream, &batches->arrays.emplace_back()));
  } while (batches->arrays.back().release != nullptr);
  batches->arrays.pop_back();
  return batches;
}

template <class T, class Value>
nb::object gather(const ArrowBatches& table, const Value& value) {
  std::vector<T> items;
  items.reserve(table.starts.back() + 1);
  for (const arrow_c::Array& batch : table.arrays) {
    for (std::int64_t row = 0; row < batch.length; ++row)
      items.push_back(
          static_cast<T>(value(batch, row, static_cast<std::int64_t>(items.size()) - row)));
  }
  return array_of(std::move(items), 1).attr("ravel")();
}

/// For labels and weights: their NumPy type, and floats or else the codes of texts, and those.
nb::tuple values_of(const ArrowColumn& column) {
  const ArrowCells cells(column.field, ReadingRules::current);
  const Kind kind = cells.kind();
  if (kind == Kind::real || kind == Kind::duration || kind == Kind::none) {
    const auto number = [&](const arrow_c::Array& batch, std::int64_t row, std::int64_t) {
      const auto [array, own_row] = cells.find(batch, row);
      return array != nullptr ? cells.number(*array, own_row) : kNoValue;
    };
    return nb::make_tuple("f8", gather<double>(*column.batches, number), nb::none());
  }
  Dictionary seen;
  std::string cell;
  const nb::object codes =
      gather<std::int32_t>(*column.batches, [&](auto& batch, auto row, auto rows_before) {
        cell.clear();
        return cells.append(cell, batch, row, rows_before) ? seen.add(cell) : Dictionary::kAbsent;
      });
  nb::list texts;
  for (u32 code = 0; code < seen.size(); ++code) texts.append(seen.text(code));
  const char* const type = kind == Kind::truth     ? "?"
                           : kind == Kind::integer ? "i8"
                           : kind == Kind::natural ? "u8"
                           : kind == Kind::date    ? "M8[s]"
                                                   : "O";
  return nb::make_tuple(type, codes, texts);
}

/// All of the data as one column, and then its members if it is a table or a struct.
std::vector<ArrowColumn> columns_of(const nb::handle& data) {
  const auto batches = take_batches(data);
  for (const arrow_c::Array& batch : batches->arrays)
    batches->starts.push_back(batches->starts.back() + batch.length);
  std::vector<ArrowColumn> columns = {{batches, {"", &batches->type}}};
  if (batches->type.format != std::string_view("+s")) return columns;
  columns[0].field.role = FrameColumn::Role::group;
  for (const ArrowField& field : arrow_fields(batches->type)) columns.push_back({batches, field});
  return columns;
}

}  // namespace

void bind_arrow(nb::module_& module) {
  nb::class_<ArrowColumn>(module, "ArrowColumn")
      .def("__len__", [](const ArrowColumn& column) { return column.batches->starts.back(); })
      .def("name", [](const ArrowColumn& column) { return text_of(column.field.name); })
      .def("role", [](const ArrowColumn& column) { return static_cast<int>(column.field.role); })
      .def("holds_lists",
           [](const ArrowColumn& column) {
             return ArrowCells(column.field, ReadingRules::current).kind() == Kind::list;
           })
      .def("values", values_of);
  module.def("arrow_columns", columns_of);
}

}  // namespace weft::python
