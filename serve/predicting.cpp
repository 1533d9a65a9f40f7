// A model of rows as a Servable.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "weft/data/infer/evidence.h"
#include "weft/data/schema_state.h"
#include "weft/models/inference/row_predictor.h"
#include "weft/models/outputs.h"
#include "weft/serve/servable.h"
#include "weft/support/fail.h"
#include "weft/support/json.h"

namespace weft::serve {
namespace {

void append_rows(DatasetArrays& all, const Dataset& more) {
  all.rows += more.rows;
  all.ids.insert(all.ids.end(), more.ids.begin(), more.ids.end());
  all.numbers.insert(all.numbers.end(), more.numbers.begin(), more.numbers.end());
  for (std::size_t field = 0; field < more.bags.size(); ++field) {
    for (u64 row = 0; row < more.rows; ++row) all.add_bag(field, bag_of(more.bags[field], row));
  }
}

class Predicting final : public Servable {
 public:
  Predicting(Model model, const ServeOptions& options)
      : predictor_(std::move(model), {}), decider_(schema_, options.thresholds) {
    columns = ColumnNames(schema_.needed_columns());
    for (const SchemaColumn& column : state_.columns) {
      const bool is_numeric = column.type == CellType::number || column.type == CellType::vector;
      inputs.push_back({column.name, is_numeric ? "FP32" : "BYTES",
                        column.type == CellType::list ? Port::kAnyWidth : column.dimensions});
    }
    for (const std::string& name : prediction_names(schema_)) keys_.push_back(json_string(name));
    for (u64 index = 0, first = 0; const Target& target : schema_.targets()) {
      add_outputs(target, index++, std::exchange(first, first + target.predictions()));
      label_keys_.push_back(json_string(output_name(schema_, target, "prediction")));
    }
  }

  void prepare(Call& call) const override {
    check_answer_size(call, call.rows * keys_.size());
    check_columns(call);
    DatasetArrays rows;
    if (!encode_plain_rows(call, rows)) rows = encode_as_frame(call);
    call.encoded = rows.release();
    count_unseen_ids(call);
  }

  void run(std::span<Call* const> calls) const override {
    // From 32 rows on the first layer takes another form, which rounds in another way.
    constexpr u64 kMostMergedRows = 31;
    for (std::size_t first = 0, end = 0; first < calls.size(); first = end) {
      DatasetArrays rows;
      do append_rows(rows, calls[end++]->encoded);
      while (end < calls.size() && rows.rows + calls[end]->rows <= kMostMergedRows);
      if (rows.rows == 0) continue;
      const std::vector<double> predictions = predictor_.model().predict(rows.view());
      const double* next = predictions.data();
      for (Call* call : calls.subspan(first, end - first)) {
        call->predictions.assign(next, next + call->rows * keys_.size());
        next += call->predictions.size();
      }
    }
  }

  void write_rows(const Call& call, std::string& json) const override {
    const auto out = std::back_inserter(json);
    for (u64 row = 0; row < call.rows; ++row) {
      const std::span<const double> values = row_of(call, row);
      json += '{';
      for (u64 index = 0, at = 0; const Target& target : schema_.targets()) {
        const bool has_classes = !target.classes.empty();
        if (has_classes)
          json += label_keys_[index] + ':' + json_string(decider_.label(index, values)) + ',';
        for (const u64 end = at + target.predictions(); at < end; ++at) {
          (json += keys_[at]) += ':';
          if (!std::isfinite(values[at])) {
            json += "null,";
          } else if (has_classes) {
            fmt::format_to(out, "{},", static_cast<float>(values[at]));
          } else {
            fmt::format_to(out, "{:.10g},", values[at]);
          }
        }
        ++index;
      }
      json.back() = '}';
      json += ',';
    }
  }

  Elements output(const Call& call, u64 index) const override {
    const auto [own, first, is_label] = sources_[index];
    const Target& target = schema_.targets()[own];
    Elements elements;
    std::vector<double>& numbers = elements.numbers;
    for (u64 row = 0; row < call.rows; ++row) {
      const std::span<const double> values = row_of(call, row);
      if (!is_label) {
        std::ranges::copy(values.subspan(first, target.predictions()), std::back_inserter(numbers));
      } else if (target.task == Task::multilabel) {
        numbers.resize(numbers.size() + target.predictions());
        for (const u32 label : decider_.classes(own, values))
          numbers[row * target.predictions() + label] = 1;
      } else {
        elements.texts.push_back(decider_.label(own, values));
      }
    }
    return elements;
  }

 private:
  struct OutputSource {
    u64 target;
    u64 first;
    bool is_label;
  };

  /// As the ONNX export has them.
  void add_outputs(const Target& target, u64 index, u64 first) {
    const auto add = [&](Port port, bool is_label) {
      port.name = output_name(schema_, target, port.name);
      while (std::ranges::count(columns.all(), port.name) > 0) port.name += '_';
      outputs.push_back(std::move(port));
      sources_.push_back({index, first, is_label});
    };
    // The protocol's parameters hold no arrays, so these are JSON within a string.
    const auto listing = [](const char* name, const auto& values) {
      return json_text({{name, json_text(values)}});
    };
    const auto width = static_cast<std::int64_t>(target.predictions());
    if (target.task != Task::regression) {
      add(target.task == Task::multilabel ? Port{"prediction", "INT64", width}
                                          : Port{"prediction", "BYTES"},
          true);
      add({"probabilities", "FP32", width, listing("classes", target.classes)}, false);
    } else if (width > 1) {
      add({"quantiles", "FP64", width, listing("quantiles", target.loss.parameters)}, false);
    } else {
      add({"prediction", "FP64"}, false);
    }
  }

  std::span<const double> row_of(const Call& call, u64 row) const {
    return std::span(call.predictions).subspan(row * keys_.size(), keys_.size());
  }

  /// As in a frame, some rows may leave a column out. If all do, its name is likely misspelt.
  void check_columns(const Call& call) const {
    std::vector<std::string> lacking;
    for (u64 column = 0; column < inputs.size() && call.rows > 0; ++column) {
      u64 at = column;
      while (at < call.cells.size() && call.cells[at].kind == Cell::Kind::absent)
        at += inputs.size();
      if (at >= call.cells.size()) lacking.push_back(shown(inputs[column].name));
    }
    require(lacking.empty(), "no row has the column {}; for a missing value, send null",
            listed(lacking));
  }

  std::string text_of(const Cell& cell) const {
    std::string text = cell.text;
    append_list_text(text, cell.items, state_.rules);
    return text;
  }

  /// False if a cell is doubtful.
  bool encode_plain_rows(const Call& call, DatasetArrays& rows) const {
    std::vector<std::string> texts(inputs.size());
    for (auto cell = call.cells.begin(); rows.rows < call.rows;) {
      for (u64 index = 0; index < texts.size(); ++index, ++cell) {
        const SchemaColumn& column = state_.columns[index];
        const bool is_list = cell->kind == Cell::Kind::list;
        if (is_list && column.type == CellType::list && column.separator != "|") return false;
        if (is_list && inputs[index].width == 0 && cell->items.size() > 1) {
          fail(ErrorCode::bad_input, "row {}, column {}: it takes one value, not {}", rows.rows + 1,
               shown(column.name), cell->items.size());
        }
        texts[index] = is_list ? text_of(*cell) : cell->text;
      }
      const std::optional<DatasetArrays> row = predictor_.encode(texts);
      if (!row) return false;
      append_rows(rows, row->view());
    }
    return true;
  }

  /// A file's few words among numbers count as missing, with a note. Here nobody would read that.
  void refuse_word(const SchemaColumn& column, std::string_view cell, u64 row) const {
    const bool is_date = column.type == CellType::date;
    if ((!is_date && column.type != CellType::number) || column.strays > 0 ||
        missing_.contains(cell))
      return;
    const RowOrigin origin{.rules = state_.rules};
    const Evidence evidence = evidence_of({{cell, {origin, row}}}, column.type);
    require(evidence.words.count == 0 || evidence.only_placeholders(),
            "row {}, column {}: {} is not a {}", row + 1, shown(column.name), shown(cell),
            is_date ? "date" : "number");
  }

  DatasetArrays encode_as_frame(const Call& call) const {
    using enum CodedTexts::Meaning;
    const auto frame = std::make_shared<std::vector<FrameColumn>>();
    for (u64 index = 0; index < inputs.size(); ++index) {
      CodedTexts column{.meaning = numbers};
      for (u64 row = 0; row < call.rows; ++row) {
        const Cell& cell = call.cells[row * inputs.size() + index];
        column.codes.push_back(cell.kind <= Cell::Kind::null ? -1 : static_cast<std::int32_t>(row));
        refuse_word(state_.columns[index], trimmed(column.texts.emplace_back(text_of(cell))), row);
        if (cell.kind == Cell::Kind::list && inputs[index].width != 0) column.meaning = lists;
        if (cell.kind >= Cell::Kind::text && column.meaning != lists) column.meaning = inferred;
      }
      frame->push_back({inputs[index].name, std::move(column)});
    }
    DatasetArrays rows;
    encode_chunks({.frame = frame}, schema_, {}, predictor_.model().device().threads(),
                  [&](const EncodedChunk& chunk) { append_rows(rows, chunk.data); });
    return rows;
  }

  void count_unseen_ids(Call& call) const {
    const Dataset& rows = call.encoded;
    const u64 singles = state_.fields.size() - rows.bags.size();
    for (u64 index = 0, bags = 0; index < state_.fields.size() && rows.rows > 0; ++index) {
      const SchemaField& field = state_.fields[index];
      u64 count = 0;
      if (field.pooling != Pooling::none) {
        count = std::ranges::count(rows.bags[bags++].ids, Schema::kReservedRow);
      } else {
        for (u64 at = index - bags; at < rows.ids.size(); at += singles)
          count += rows.ids[at] == Schema::kReservedRow ? 1 : 0;
      }
      if (count > 0 && state_.tables[field.table].kind == SchemaTable::Kind::ids)
        call.unseen_ids.emplace_back(inputs[field.column].name, count);
    }
  }

  RowPredictor predictor_;
  const Schema& schema_ = predictor_.model().schema();
  const Schema::State& state_ = schema_.state();
  MissingCells missing_{state_.missing};
  Decider decider_;
  std::vector<std::string> keys_;        ///< For each predicted value, as JSON.
  std::vector<std::string> label_keys_;  ///< For each target.
  std::vector<OutputSource> sources_;    ///< For each output.
};

}  // namespace

std::shared_ptr<const Servable> serve_model(Model model, const ServeOptions& options) {
  return std::make_shared<Predicting>(std::move(model), options);
}

}  // namespace weft::serve
