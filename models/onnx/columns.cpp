#include "weft/models/onnx/columns.h"

#include <numeric>

#include "weft/data/encode/derived_inputs.h"
#include "weft/data/encode/target_encodings.h"
#include "weft/data/schema_state.h"

namespace weft::onnx {
namespace {

constexpr Int kSecondsInDay = 86400;
constexpr Int kPadding = -1;

Port port_of(const SchemaColumn& column, bool hashed) {
  const std::string& name = column.name;
  if (column.type == CellType::date)
    return {name, Type::float64,
            "seconds since 1970 on the " +
                (column.zone ? "clock of " + column.zone->name() : "local clock") +
                "; NaN if missing"};
  if (column.type == CellType::list && hashed)
    return {name, Type::int64, "the low 32 bits of each id's XXH3-64; pad with -1", 0, true};
  if (column.type == CellType::list) return {name, Type::string, "ids; pad with ''", 0, true};
  if (column.type != CellType::id) return {name, Type::float32, "a number; NaN if missing"};
  if (hashed) return {name, Type::int64, "the low 32 bits of the id's XXH3-64; of '' if missing"};
  return {name, Type::string, "an id; '' if missing"};
}

Int hashed_id(std::string_view id) { return static_cast<u32>(hash_bytes(id)); }

/// A value of the graph in 64-bit integers, so that formulas read as formulas.
struct Whole {
  Graph* graph;
  Name name;

  Whole with(std::string_view op, const Whole& other) const {
    return {graph, graph->op(op, {name, other.name})};
  }
  Whole with(std::string_view op, Int other) const {
    return with(op, {graph, graph->constant(other)});
  }
  /// For the ops that must take the bits as unsigned.
  Whole with_unsigned(std::string_view op, u64 other, const std::vector<Message>& how = {}) const {
    const Name bits = graph->cast(name, Type::uint64);
    return {graph, graph->cast(graph->op(op, {bits, graph->constant(other)}, how), Type::int64)};
  }

  Whole operator+(const auto& other) const { return with("Add", other); }
  Whole operator-(const auto& other) const { return with("Sub", other); }
  Whole operator*(const auto& other) const { return with("Mul", other); }
  Whole operator/(Int other) const { return with("Div", other); }
  Whole operator%(Int other) const { return with("Mod", other); }
};

/// weft::mix64.
Whole mixed(Whole value) {
  const auto fold = [](const Whole& x, u64 bits) {
    return x.with("BitwiseXor",
                  x.with_unsigned("BitShift", bits, {attribute("direction", "RIGHT")}));
  };
  value = fold(value, 30) * static_cast<Int>(0xbf58476d1ce4e5b9ULL);
  value = fold(value, 27) * static_cast<Int>(0x94d049bb133111ebULL);
  return fold(value, 31);
}

/// `seconds` count from 1 March of the year -400, which starts a cycle of the calendar.
Whole calendar_part(const Whole& seconds, ValuePart part) {
  if (part == ValuePart::hour) return seconds % kSecondsInDay / 3600;
  const Whole days = seconds / kSecondsInDay;
  if (part == ValuePart::weekday) return (days + 2) % 7 + 1;
  const Whole in_cycle = days % 146097;
  const Whole year = (in_cycle - in_cycle / 1460 + in_cycle / 36524 - in_cycle / 146096) / 365;
  const Whole in_year = in_cycle - (year * 365 + year / 4 - year / 100);
  const Whole from_march = (in_year * 5 + 2) / 153;
  if (part == ValuePart::month) return (from_march + 2) % 12 + 1;
  return in_year - (from_march * 153 + 2) / 5 + 1;
}

class ColumnEncoder {
 public:
  ColumnEncoder(Graph& graph, const Schema::State& state) : graph_(graph), state_(state) {}

  EncodedRows encode() {
    std::vector<bool> hashed(state_.columns.size());
    for (const SchemaField& field : state_.fields) {
      if (state_.tables[field.table].kind == SchemaTable::Kind::hashed) hashed[field.column] = true;
    }
    for (std::size_t index = 0; index < hashed.size(); ++index)
      inputs_.push_back(graph_.input(port_of(state_.columns[index], hashed[index])));
    for (u32 column = 0; column < hashed.size(); ++column)
      values_.push_back(read_values(column, hashed[column]));

    for (const SchemaNumber& number : state_.numbers) numbers_.push_back(through_knots(number));
    for (const SchemaField& field : state_.fields) encoded_.fields.push_back(encode_field(field));
    for (const TargetEncoding& statistic : state_.encodings) add_statistic(statistic);
    for (const DateMask& mask : date_masks(state_)) apply(mask);
    if (!numbers_.empty()) {
      std::vector<Name> columns;
      columns.reserve(numbers_.size());
      for (const Name& number : numbers_) columns.push_back(graph_.add_axis(number, 1));
      encoded_.numbers = graph_.concatenate(columns);
    }
    const Name rows = graph_.op("Shape", {inputs_.at(0)}, {attribute("end", 1)});
    encoded_.ones = graph_.add_axis(graph_.op("Expand", {graph_.constant(1.0F), rows}), 1);
    return encoded_;
  }

 private:
  /// Replaces the input's --missing markers, and gives its number or a date's days as a float.
  Name read_values(u32 index, bool hashed) {
    const SchemaColumn& column = state_.columns[index];
    Name& input = inputs_[index];
    if (column.type == CellType::list) return {};
    if (column.type == CellType::id && !hashed) return number_in_id(index);
    const auto replace = [&](auto marker, auto none) {
      input = graph_.op("Where", {graph_.op("Equal", {input, graph_.constant(marker)}),
                                  graph_.constant(none), input});
    };
    for (const std::string& word : state_.missing) {
      const double number = read_number(word).usual;
      if (hashed) {
        replace(hashed_id(word), hashed_id(""));
      } else if (column.type == CellType::number) {
        if (!std::isnan(number)) replace(static_cast<float>(number), NAN);
      } else if (const DateReadings date = read_date(word, true);
                 date.valid() || !std::isnan(number)) {
        replace(date.valid() ? date.under(column.month_first == true) : number, kNoValue);
      }
    }
    if (column.type != CellType::date) return input;
    if (state_.rules < ReadingRules::schema4) input = graph_.op("Floor", {input});
    const Name days = graph_.op("Div", {input, graph_.constant(double{kSecondsInDay})});
    return graph_.cast(graph_.op("Sub", {days, graph_.constant(column.first_day)}), Type::float32);
  }

  const Name& value_of(u32 column) const { return values_[column]; }

  /// A cast stops the runtime at a word, so only plain numbers reach it. Those that training saw in
  /// another form, such as $5, are looked up.
  Name number_in_id(u32 column) {
    if (std::ranges::count(state_.numbers, column, &SchemaNumber::column) == 0) return {};
    const auto field = std::ranges::find_if(state_.fields, [&](const SchemaField& other) {
      return other.cross.empty() && other.column == column;
    });
    const bool has_commas = state_.decimal_comma(state_.columns[column].name) == true;
    std::map<std::string_view, float> known = {{"", NAN}};
    for (const std::string& word : state_.missing) known[word] = NAN;
    for (u32 code = 0;
         field != state_.fields.end() && code < state_.tables[field->table].ids.size(); ++code) {
      const std::string_view id = state_.tables[field->table].ids.text(code);
      if (!parse_count(id)) known.emplace(id, read_number(id, state_.rules).under(has_commas));
    }
    std::vector<std::string_view> keys;
    std::vector<float> values;
    for (const auto& [key, value] : known) {
      keys.push_back(key);
      values.push_back(value);
    }
    const Name& input = inputs_[column];
    const Name is_plain = graph_.op(
        "RegexFullMatch", {input},
        {attribute("pattern", R"([-+]?(\d{1,99}\.?\d{0,99}|\.\d{1,99})([eE][-+]?\d{1,2})?)")});
    const Name nan = graph_.cast(graph_.constant(NAN), Type::string);
    const Name parsed = graph_.cast(graph_.op("Where", {is_plain, input, nan}), Type::float32);
    std::vector<Int> places(keys.size());
    std::iota(places.begin(), places.end(), 0);
    const Whole place{&graph_, look_up(input, attribute("keys_strings", keys), places, -1)};
    return graph_.op("Where", {place.with("Less", 0).name, parsed,
                               graph_.op("Gather", {graph_.constants(values), place.name})});
  }

  Name unless_missing(u32 column, const Name& value, const Name& if_missing) {
    return graph_.op("Where", {graph_.op("IsNaN", {value_of(column)}), if_missing, value});
  }

  /// Each span between knots adds a ramp from 0 to 1. In doubles, as Encoder computes it.
  Name through_knots(const SchemaNumber& number) {
    const std::vector<float>& knots = number.knots;
    const Name value = value_of(number.column);
    std::vector<double> starts;
    std::vector<double> widths;
    for (std::size_t i = 1; i < knots.size(); ++i) {
      starts.push_back(knots[i - 1]);
      widths.push_back(knots[i] - starts.back());
    }
    if (starts.empty())
      return graph_.op("Expand", {graph_.constant(0.0F), graph_.op("Shape", {value})});
    Name x = graph_.add_axis(graph_.cast(value, Type::float64), 1);
    x = graph_.op("Div",
                  {graph_.op("Sub", {x, graph_.constants(starts)}), graph_.constants(widths)});
    x = graph_.sum(graph_.op("Clip", {x, graph_.constant(0.0), graph_.constant(1.0)}), 1, false);
    x = graph_.op("Div", {x, graph_.constant(static_cast<double>(starts.size()) / 2)});
    x = graph_.cast(graph_.op("Sub", {x, graph_.constant(1.0)}), Type::float32);
    return unless_missing(number.column, x, graph_.constant(0.0F));
  }

  Name look_up(const Name& x, const Message& keys, const std::vector<Int>& rows, Int otherwise) {
    return graph_.op(
        "LabelEncoder", {x},
        {keys, attribute("values_int64s", rows), attribute("default_int64", otherwise)});
  }

  /// 1 for each item of a list that is one of the --missing words, and 0 for the others.
  Name marks_no_value(u32 column, bool hashed) {
    std::set<std::string_view> unique(state_.missing.begin(), state_.missing.end());
    unique.insert("");
    const std::vector<std::string_view> words(unique.begin(), unique.end());
    std::vector<Int> hashes(words.size());
    std::ranges::transform(words, hashes.begin(), hashed_id);
    return look_up(inputs_[column],
                   hashed ? attribute("keys_int64s", hashes) : attribute("keys_strings", words),
                   std::vector<Int>(words.size(), 1), 0);
  }

  Name id_rows(const SchemaField& field) {
    const SchemaTable& table = state_.tables[field.table];
    const bool is_bag = field.pooling != Pooling::none;
    const u32 missing_row = table.ids.find("") + 1;
    TextMap<Int> rows;
    rows.add("", is_bag ? kPadding : missing_row);
    for (u32 code = 0; code < table.ids.size(); ++code) rows.add(table.ids.text(code), code + 1);
    for (const std::string& word : state_.missing) rows.add(word, is_bag ? 0 : missing_row);
    for (u32 code = 0; code < table.ids.size(); ++code) {
      const std::string_view id = table.ids.text(code);
      for (const std::string& other :
           {plain_id(id, state_.rules).value_or(""), normalized(id, UnicodeForm::decomposed)})
        rows.add(other, state_.row_of_id(table, other));
    }
    std::vector<std::string_view> keys(rows.keys.size());
    for (u32 code = 0; code < keys.size(); ++code) keys[code] = rows.keys.text(code);
    return look_up(inputs_[field.column], attribute("keys_strings", keys), rows.values,
                   Schema::kReservedRow);
  }

  Name date_part_of(const SchemaField& field) {
    constexpr double kSecondsTo1970 = double{719468 + 146097} * kSecondsInDay;
    const Name seconds = graph_.op(
        "Add", {graph_.op("Floor", {inputs_[field.column]}), graph_.constant(kSecondsTo1970)});
    const Name known = unless_missing(field.column, seconds, graph_.constant(0.0));
    const Whole part = calendar_part(
        Whole{&graph_, graph_.cast(known, Type::int64)} % (146097 * kSecondsInDay), field.part);
    return graph_.cast(part.name, Type::float32);
  }

  Name value_rows(const SchemaField& field) {
    const SchemaTable& table = state_.tables[field.table];
    const bool is_whole = field.part == ValuePart::whole;
    const Int other = is_whole ? SchemaTable::kOtherRow : Schema::kReservedRow;
    Name found = graph_.constant(other);
    if (!table.values.empty()) {
      std::vector<Int> rows(table.values.size());
      std::iota(rows.begin(), rows.end(), SchemaTable::kFirstValueRow);
      found = look_up(is_whole ? value_of(field.column) : date_part_of(field),
                      attribute("keys_floats", table.values), rows, other);
    }
    if (const auto& range = state_.columns[field.column].range;
        state_.tells_range(field) && !range.empty()) {
      const Name days = value_of(field.column);
      const Name outside =
          graph_.op("Or", {graph_.op("Less", {days, graph_.constant(range.front())}),
                           graph_.op("Greater", {days, graph_.constant(range.back())})});
      found = graph_.op("Where", {outside, graph_.constant(Int{Schema::kReservedRow}), found});
    }
    const Int missing = table.has_missing ? SchemaTable::kMissingRow : other;
    return unless_missing(field.column, found, graph_.constant(missing));
  }

  Whole bin_of(const Name& number, u32 bins) {
    const Name shifted = graph_.op("Add", {number, graph_.constant(1.0F)});
    const Name place = graph_.op("Mul", {shifted, graph_.constant(static_cast<float>(bins) / 2)});
    return Whole{&graph_, graph_.cast(place, Type::int64)}.with("Min", bins - 1);
  }

  /// CrossCoder::value().
  Whole value_of(CrossInput input) {
    if (input.is_number) return bin_of(numbers_[input.index], input.bins) + 1;
    const std::vector<u32>& serials = state_.tables[state_.fields[input.index].table].serials;
    const Name& row = encoded_.fields[input.index].rows;
    if (serials.empty()) return {&graph_, row};
    const std::vector<Int> wide(serials.begin(), serials.end());
    return {&graph_, graph_.op("Gather", {graph_.constants(wide), row})};
  }

  /// CrossCoder::hash(), and 1 where there is one or else 0.
  std::pair<Whole, Whole> hash_of(const std::vector<CrossInput>& inputs) {
    static_assert(Schema::kReservedRow == 0);
    Whole key{&graph_, graph_.constant(Int{0})};
    Whole known{&graph_, graph_.constant(Int{1})};
    for (const CrossInput input : inputs) {
      const Whole value = value_of(input);
      known = known.with("Min", value);
      key = mixed(key + value);
    }
    return {key, known};
  }

  Name cross_rows(const SchemaField& field) {
    const std::vector<u64> ranges = exact_ranges(state_, field);
    u64 exact_rows = ranges.empty() ? 0 : 1;
    Whole row{&graph_, graph_.constant(Int{0})};
    Whole known{&graph_, graph_.constant(Int{1})};
    Whole excess = row;
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      const Whole value = value_of(field.cross[i]);
      const auto range = static_cast<Int>(ranges[i]);
      known = known.with("Min", value);
      if (!field.exact_ranges.empty()) excess = excess.with("Max", value - range);
      row = row * range + value - 1;
      exact_rows *= ranges[i];
    }
    if (const u64 buckets = state_.tables[field.table].rows - 1 - exact_rows; buckets > 0) {
      const auto [key, is_known] = hash_of(field.cross);
      const Whole hashed = key.with_unsigned("Mod", buckets) + static_cast<Int>(exact_rows);
      row.name = ranges.empty()
                     ? hashed.name
                     : graph_.op("Where", {excess.with("Greater", 0).name, hashed.name, row.name});
      known = is_known;
    }
    return ((row + 1) * known).name;
  }

  void add_statistic(const TargetEncoding& statistic) {
    const Tallies& tallies = *statistic.tallies;
    const u64 width = state_.encoding_width();
    // Place 0 is for unknown ids. The key of place 1 is no hash, and stands for all absent ones.
    std::vector<Int> keys{-1};
    keys.insert(keys.end(), tallies.keys.begin(), tallies.keys.end());
    std::vector<Int> places(keys.size());
    std::iota(places.begin(), places.end(), 1);
    const auto [key, known] = hash_of(statistic.inputs);
    const Name low_bits = key.with_unsigned("Mod", u64{1} << 32).name;
    const Whole place =
        known * Whole{&graph_, look_up(low_bits, attribute("keys_int64s", keys), places, 1)};
    for (u64 index = 0; index < width; ++index) {
      std::vector<float> values{input_of_unknown(state_, statistic, index),
                                encoding_input(state_, statistic, {}, index)};
      for (u64 first = 0; first < tallies.sums.size(); first += width) {
        values.push_back(encoding_input(state_, statistic,
                                        std::span(tallies.sums).subspan(first, width), index));
      }
      numbers_.push_back(graph_.op("Gather", {graph_.constants(values), place.name}));
    }
  }

  void apply(const DateMask& mask) {
    const Whole inside = Whole{&graph_, encoded_.fields[mask.range_field].rows}.with("Min", 1);
    for (const u32 field : mask.fields)
      encoded_.fields[field].rows = (inside * Whole{&graph_, encoded_.fields[field].rows}).name;
    for (const u32 number : mask.numbers)
      numbers_[number] =
          graph_.op("Mul", {numbers_[number], graph_.cast(inside.name, Type::float32)});
  }

  EncodedRows::Field encode_field(const SchemaField& field) {
    const SchemaTable& table = state_.tables[field.table];
    if (table.kind == SchemaTable::Kind::cross) return {cross_rows(field)};
    if (table.kind == SchemaTable::Kind::values) return {value_rows(field)};
    const bool hashed = table.kind == SchemaTable::Kind::hashed;
    const Whole given{&graph_, hashed ? inputs_[field.column] : id_rows(field)};
    const Whole rows = hashed ? given % static_cast<Int>(table.rows - 1) + 1 : given;
    if (field.pooling == Pooling::none) return {rows.name};

    Name shares = graph_.cast(given.with("Greater", kPadding).name, Type::float32);
    // A marker of no value stands for an empty list only if it is all that the list holds.
    const Whole is_marker{&graph_, marks_no_value(field.column, hashed)};
    const Whole length{&graph_, graph_.cast(graph_.sum(shares, 1, true), Type::int64)};
    const Name stays = is_marker.with("Less", length).name;
    shares = graph_.op("Mul", {shares, graph_.cast(stays, Type::float32)});
    if (field.pooling == Pooling::mean) {
      const Name count = graph_.op("Max", {graph_.sum(shares, 1, true), graph_.constant(1.0F)});
      shares = graph_.op("Div", {shares, count});
    }
    return {rows.with("Max", 0).name, graph_.add_axis(shares, 2)};
  }

  Graph& graph_;
  const Schema::State& state_;
  std::vector<Name> inputs_;
  std::vector<Name> values_;  ///< For each column that has numbers or dates.
  std::vector<Name> numbers_;
  EncodedRows encoded_;
};

}  // namespace

EncodedRows encode_columns(Graph& graph, const Schema& schema) {
  return ColumnEncoder(graph, schema.state()).encode();
}

}  // namespace weft::onnx
