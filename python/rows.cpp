#include "calls.h"
#include "weft/data/read/arrow_cells.h"
#include "weft/data/read/terms.h"

namespace weft::python {

namespace {

template <class T>
using Column = nb::ndarray<const T, nb::ndim<1>, nb::device::cpu>;

template <class T>
std::vector<T> copy_of(const Column<T>& column) {
  std::vector<T> values(column.shape(0));
  const auto view = column.view();
  for (std::size_t row = 0; row < values.size(); ++row) values[row] = view(row);
  return values;
}

void add(Rows& rows, FrameColumn column) {
  if (!rows.frame) rows.frame = std::make_shared<std::vector<FrameColumn>>();
  rows.frame->push_back(std::move(column));
}

template <class T>
void add_numbers(Rows& rows, const std::string& name, const Column<T>& values) {
  add(rows, {name, copy_of(values)});
}

template <class Float>
void add_vectors(Rows& rows, const std::string& name, const Column<Float>& values,
                 const Column<std::int64_t>& starts) {
  add(rows, {name, FloatLists<Float>{copy_of(values), copy_of(starts)}});
}

/// A marker such as NA has none, as it is no value.
Texts terms_in(const nb::bytes& bytes) {
  static const MissingCells kMissing;
  const std::string_view text = trimmed({bytes.c_str(), bytes.size()});
  const Dictionary terms = terms_of(words_of(kMissing.contains(text) ? "" : text));
  Texts all;
  for (u32 code = 0; code < terms.size(); ++code) all.emplace_back(terms.text(code));
  return all;
}

}  // namespace

void bind_rows(nb::module_& module) {
  module.def("list_text", [](const std::vector<std::string>& items) {
    std::string text;
    append_list_text(text, items, ReadingRules::current);
    return text;
  });
  module.def("terms", terms_in);
  nb::class_<Rows>(module, "Rows")
      .def(nb::init<>())
      .def("add_file",
           [](Rows& rows, const nb::handle& path) { rows.paths.push_back(path_of(path)); })
      .def("add_doubles", add_numbers<double>)
      .def("add_floats", add_numbers<float>)
      .def("add_integers", add_numbers<std::int64_t>)
      .def("add_vectors", add_vectors<float>)
      .def("add_vectors", add_vectors<double>)
      .def("add_dates",
           [](Rows& rows, const std::string& name, const Column<std::int64_t>& ticks,
              std::int64_t ticks_in_second, const Column<std::int32_t>& offsets,
              const std::string& zone) {
             add(rows, {name, Timestamps{copy_of(ticks), ticks_in_second, copy_of(offsets), zone}});
           })
      .def("add_arrow",
           [](Rows& rows, const std::string& name, const ArrowColumn& column) {
             add(rows, {name, ArrowValues{std::make_shared<ArrowColumn>(column),
                                          static_cast<u64>(column.batches->starts.back())}});
           })
      .def("set_role",
           [](Rows& rows, int role) { rows.frame->back().role = FrameColumn::Role{role}; })
      .def("add_texts", [](Rows& rows, const std::string& name, const Column<std::int32_t>& codes,
                           std::vector<std::string> texts, int meaning, const std::string& labels) {
        add(rows, {name, CodedTexts{copy_of(codes), std::move(texts), CodedTexts::Meaning{meaning},
                                    labels}});
      });
}

}  // namespace weft::python
