#include "weft/models/onnx/parts.h"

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
  if (column.type == CellType::vector)
    return {name, Type::float32, "a vector; NaN if missing", column.dimensions};
  if (column.type != CellType::id) return {name, Type::float32, "a number; NaN if missing"};
  if (hashed) return {name, Type::int64, "the low 32 bits of the id's XXH3-64; of '' if missing"};
  return {name, Type::string, "an id; '' if missing"};
}

Int hashed_id(std::string_view id) { return static_cast<u32>(hash_bytes(id)); }

/// For the ops that must take the bits as unsigned.
Term unsigned_op(const Term& x, std::string_view op, u64 other,
                 const std::vector<Message>& how = {}) {
  return x.as(Type::uint64).op(op, x.graph->constant(other), how).as(Type::int64);
}

/// weft::mix64.
Term mixed(const Term& value) {
  const auto fold = [](const Term& x, u64 bits) {
    return x.op("BitwiseXor", unsigned_op(x, "BitShift", bits, {attribute("direction", "RIGHT")}));
  };
  return fold(fold(fold(value, 30) * 0xbf58476d1ce4e5b9ULL, 27) * 0x94d049bb133111ebULL, 31);
}

std::vector<Int> counting(u64 count, Int first) {
  std::vector<Int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

/// `seconds` count from 1 March of the year -400, which starts a cycle of the calendar.
Term calendar_part(const Term& seconds, ValuePart part) {
  if (part == ValuePart::hour) return seconds % kSecondsInDay / 3600;
  const Term days = seconds / kSecondsInDay;
  if (part == ValuePart::weekday) return (days + 2) % 7 + 1;
  const Term in_cycle = days % 146097;
  const Term year = (in_cycle - in_cycle / 1460 + in_cycle / 36524 - in_cycle / 146096) / 365;
  const Term in_year = in_cycle - (year * 365 + year / 4 - year / 100);
  const Term from_march = (in_year * 5 + 2) / 153;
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
    for (u32 column = 0; column < hashed.size(); ++column) add_inputs(column, hashed[column]);
    for (u32 column = 0; column < hashed.size(); ++column)
      values_.push_back(read_values(column, hashed[column]));

    add_numbers();
    for (const SchemaField& field : state_.fields) encoded_.fields.push_back(encode_field(field));
    for (const TargetEncoding& statistic : state_.encodings) add_statistic(statistic);
    for (const DateMask& mask : date_masks(state_)) apply(mask);
    std::vector<Term> matrices;
    for (u64 index = 0; index < numbers_.size(); ++index) {
      if (!numbers_[index]) continue;
      matrices.push_back(is_component(index) ? numbers_[index] : numbers_[index].add_axis(1));
    }
    if (!matrices.empty()) encoded_.numbers = side_by_side(matrices);
    encoded_.ones =
        graph_.op("Expand", 1.0F, inputs_.at(0).op("Shape", attribute("end", 1))).add_axis(1);
    return encoded_;
  }

 private:
  /// No standard operator splits words by Unicode's rules, so the caller gives a text's terms.
  void add_inputs(u32 column, bool hashed) {
    const std::string& name = state_.columns[column].name;
    const auto terms = std::ranges::find_if(state_.fields, [&](const SchemaField& field) {
      return state_.has_terms(field) && field.column == column;
    });
    const bool is_text = terms != state_.fields.end();
    const bool is_only_text = is_text && state_.tables[terms->table].name == name;
    if (!is_only_text) inputs_.push_back(graph_.input(port_of(state_.columns[column], hashed)));
    if (!is_text) return;
    terms_[column] = graph_.input({name + ".terms", Type::string,
                                   "the text's terms, from weft.terms(); pad with ''", 0, true});
    if (is_only_text) inputs_.push_back(terms_[column]);
  }

  /// Replaces the input's --missing markers, and gives its number or a date's days as a float.
  Term read_values(u32 index, bool hashed) {
    const SchemaColumn& column = state_.columns[index];
    Term& input = inputs_[index];
    if (column.type == CellType::list) return {};
    if (column.type == CellType::vector) return input;
    if (column.type == CellType::id && !hashed) return number_in_id(index);
    const auto replace = [&](auto marker, auto none) {
      input = input.op("Equal", marker).choose(none, input);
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
    if (state_.rules < ReadingRules::schema4) input = input.op("Floor");
    return (input / double{kSecondsInDay} - column.first_day).as(Type::float32);
  }

  /// A cast stops the runtime at a word, so only plain numbers reach it. Those that training saw in
  /// another form, such as $5, are looked up.
  Term number_in_id(u32 column) {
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
    const Term& input = inputs_[column];
    const Term is_plain = input.op(
        "RegexFullMatch",
        attribute("pattern", R"([-+]?(\d{1,99}\.?\d{0,99}|\.\d{1,99})([eE][-+]?\d{1,2})?)"));
    const Term parsed =
        is_plain.choose(input, graph_.constant(NAN).as(Type::string)).as(Type::float32);
    const Term place = input.look_up(attribute("keys_strings", keys), counting(keys.size(), 0), -1);
    return (place < 0).choose(parsed, place.pick(values));
  }

  Term is_missing(u32 column) const { return values_[column].op("IsNaN"); }

  bool is_component(u64 number) const {
    return number < state_.numbers.size() &&
           state_.columns[state_.numbers[number].column].type == CellType::vector;
  }

  /// A vector's components are one matrix, in the place of the first.
  void add_numbers() {
    while (numbers_.size() < state_.numbers.size()) {
      const auto rest = std::span(state_.numbers).subspan(numbers_.size());
      const u64 count = std::max<u64>(state_.columns[rest[0].column].dimensions, 1);
      numbers_.push_back(is_component(numbers_.size()) ? components_through_knots(rest.first(count))
                                                       : through_knots(rest[0]));
      numbers_.resize(numbers_.size() + count - 1);
    }
  }

  /// through_knots() for all at once. Ramps of no weight pad those with fewer knots.
  Term components_through_knots(std::span<const SchemaNumber> components) {
    u64 spans = 1;
    for (const SchemaNumber& number : components)
      spans = std::max<u64>(spans + 1, number.knots.size()) - 1;
    std::vector<float> starts(spans * components.size());
    std::vector<float> widths(starts.size(), 1);
    std::vector<float> weights(starts.size());
    for (u64 index = 0; index < components.size(); ++index) {
      const std::vector<float>& knots = components[index].knots;
      for (u64 i = 0; i + 1 < knots.size(); ++i) {
        const u64 at = i * components.size() + index;
        starts[at] = knots[i];
        widths[at] = knots[i + 1] - knots[i];
        weights[at] = 2 / static_cast<float>(knots.size() - 1);
      }
    }
    const auto matrix = [&](const std::vector<float>& values) {
      return graph_.op("Reshape", values, std::vector<Int>{static_cast<Int>(spans), -1});
    };
    const Term& vectors = values_[components[0].column];
    const Term ramps =
        ((vectors.add_axis(1) - matrix(starts)) / matrix(widths)).op("Clip", 0.0F, 1.0F);
    return vectors.op("IsNaN").choose(0.0F, ((ramps - 0.5F) * matrix(weights)).sum(false));
  }

  /// Each span between knots adds a ramp from 0 to 1. In doubles, as Encoder computes it.
  Term through_knots(const SchemaNumber& number) {
    const std::vector<float>& knots = number.knots;
    const Term& value = values_[number.column];
    std::vector<double> starts;
    std::vector<double> widths;
    for (std::size_t i = 1; i < knots.size(); ++i) {
      starts.push_back(knots[i - 1]);
      widths.push_back(knots[i] - starts.back());
    }
    if (starts.empty()) return graph_.op("Expand", 0.0F, value.op("Shape"));
    const Term ramps =
        ((value.as(Type::float64).add_axis(1) - starts) / widths).op("Clip", 0.0, 1.0);
    const Term x = ramps.sum(false) / (static_cast<double>(starts.size()) / 2) - 1.0;
    return is_missing(number.column).choose(0.0F, x.as(Type::float32));
  }

  /// 1 for each item of a list that is one of the --missing words, and 0 for the others.
  Term marks_no_value(u32 column, bool hashed) {
    std::set<std::string_view> unique(state_.missing.begin(), state_.missing.end());
    unique.insert("");
    const std::vector<std::string_view> words(unique.begin(), unique.end());
    std::vector<Int> hashes(words.size());
    std::ranges::transform(words, hashes.begin(), hashed_id);
    return inputs_[column].look_up(
        hashed ? attribute("keys_int64s", hashes) : attribute("keys_strings", words),
        std::vector<Int>(words.size(), 1), 0);
  }

  Term id_rows(const SchemaField& field) {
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
    return inputs_[field.column].look_up(attribute("keys_strings", keys), rows.values,
                                         Schema::kReservedRow);
  }

  Term date_part_of(const SchemaField& field) {
    constexpr double kSecondsTo1970 = double{719468 + 146097} * kSecondsInDay;
    const Term seconds = inputs_[field.column].op("Floor") + kSecondsTo1970;
    const Term known = is_missing(field.column).choose(0.0, seconds).as(Type::int64);
    return calendar_part(known % (146097 * kSecondsInDay), field.part).as(Type::float32);
  }

  Term value_rows(const SchemaField& field) {
    const SchemaTable& table = state_.tables[field.table];
    const Term& value = values_[field.column];
    const bool is_whole = field.part == ValuePart::whole;
    const Int other = is_whole ? SchemaTable::kOtherRow : Schema::kReservedRow;
    Term found = graph_.constant(other);
    if (!table.values.empty()) {
      found = (is_whole ? value : date_part_of(field))
                  .look_up(attribute("keys_floats", table.values),
                           counting(table.values.size(), SchemaTable::kFirstValueRow), other);
    }
    if (const auto& range = state_.columns[field.column].range;
        state_.tells_range(field) && !range.empty())
      found = (value < range.front())
                  .op("Or", value > range.back())
                  .choose(Schema::kReservedRow, found);
    return is_missing(field.column)
        .choose(table.has_missing ? SchemaTable::kMissingRow : other, found);
  }

  /// CrossCoder::value().
  Term value_of(CrossInput input) {
    if (input.is_number) {
      const Term place = (numbers_[input.index] + 1.0F) * (static_cast<float>(input.bins) / 2);
      return place.as(Type::int64).op("Min", input.bins - 1) + 1;
    }
    const std::vector<u32>& serials = state_.tables[state_.fields[input.index].table].serials;
    const Term& row = encoded_.fields[input.index].rows;
    return serials.empty() ? row : row.pick(std::vector<Int>(serials.begin(), serials.end()));
  }

  /// CrossCoder::hash(), and 1 where there is one or else 0.
  std::pair<Term, Term> hash_of(const std::vector<CrossInput>& inputs) {
    static_assert(Schema::kReservedRow == 0);
    Term key = graph_.constant(Int{0});
    Term known = graph_.constant(Int{1});
    for (const CrossInput input : inputs) {
      const Term value = value_of(input);
      known = known.op("Min", value);
      key = mixed(key + value);
    }
    return {key, known};
  }

  Term cross_rows(const SchemaField& field) {
    const std::vector<u64> ranges = exact_ranges(state_, field);
    u64 exact_rows = ranges.empty() ? 0 : 1;
    Term row = graph_.constant(Int{0});
    Term known = graph_.constant(Int{1});
    Term excess = row;
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      const Term value = value_of(field.cross[i]);

      known = known.op("Min", value);
      if (!field.exact_ranges.empty()) excess = excess.op("Max", value - ranges[i]);
      row = row * ranges[i] + value - 1;
      exact_rows *= ranges[i];
    }
    if (const u64 buckets = state_.tables[field.table].rows - 1 - exact_rows; buckets > 0) {
      const auto [key, is_known] = hash_of(field.cross);
      const Term hashed = unsigned_op(key, "Mod", buckets) + exact_rows;
      row = ranges.empty() ? hashed : (excess > 0).choose(hashed, row);
      known = is_known;
    }
    return (row + 1) * known;
  }

  void add_statistic(const TargetEncoding& statistic) {
    const Tallies& tallies = *statistic.tallies;
    const u64 width = state_.encoding_width();
    // Place 0 is for unknown ids. The key of place 1 is no hash, and stands for all absent ones.
    std::vector<Int> keys{-1};
    keys.insert(keys.end(), tallies.keys.begin(), tallies.keys.end());
    const auto [key, known] = hash_of(statistic.inputs);
    const Term place =
        known * unsigned_op(key, "Mod", u64{1} << 32)
                    .look_up(attribute("keys_int64s", keys), counting(keys.size(), 1), 1);
    for (u64 index = 0; index < width; ++index) {
      std::vector<float> values{input_of_unknown(state_, statistic, index),
                                encoding_input(state_, statistic, {}, index)};
      for (u64 first = 0; first < tallies.sums.size(); first += width) {
        values.push_back(encoding_input(state_, statistic,
                                        std::span(tallies.sums).subspan(first, width), index));
      }
      numbers_.push_back(place.pick(values));
    }
  }

  void apply(const DateMask& mask) {
    const Term inside = encoded_.fields[mask.range_field].rows.op("Min", 1);
    for (const u32 field : mask.fields)
      encoded_.fields[field].rows = inside * encoded_.fields[field].rows;
    for (const u32 number : mask.numbers)
      numbers_[number] = numbers_[number] * inside.as(Type::float32);
  }

  /// From how often each place of a bag counts.
  static EncodedRows::Field pooled(const Term& rows, Term counts, Pooling pooling) {
    if (is_scaled(pooling)) {
      const Term total = counts.sum(true).op("Max", 1.0F);
      counts = counts / (pooling == Pooling::mean ? total : total.op("Sqrt"));
    }
    return {rows.op("Max", 0), counts.add_axis(2)};
  }

  /// append_term_rows().
  EncodedRows::Field term_rows(const SchemaField& field) {
    const SchemaTable& table = state_.tables[field.table];
    std::vector<std::string_view> keys{""};
    for (u32 code = 0; code < table.ids.size(); ++code) keys.push_back(table.ids.text(code));
    std::vector<Int> values = counting(keys.size(), 0);
    values[0] = kPadding;
    const Term rows =
        terms_[field.column].look_up(attribute("keys_strings", keys), values, Schema::kReservedRow);
    const Term counts =
        (rows > kPadding).as(Type::float32) + (rows > table.common_terms).as(Type::float32);
    return pooled(rows, counts, field.pooling);
  }

  EncodedRows::Field encode_field(const SchemaField& field) {
    const SchemaTable& table = state_.tables[field.table];
    if (table.kind == SchemaTable::Kind::cross) return {cross_rows(field)};
    if (table.kind == SchemaTable::Kind::values) return {value_rows(field)};
    if (table.kind == SchemaTable::Kind::terms) return term_rows(field);
    const bool hashed = table.kind == SchemaTable::Kind::hashed;
    const Term given = hashed ? inputs_[field.column] : id_rows(field);
    const Term rows = hashed ? given % (table.rows - 1) + 1 : given;
    if (field.pooling == Pooling::none) return {rows};

    const Term shares = (given > kPadding).as(Type::float32);
    // A marker of no value stands for an empty list only if it is all that the list holds.
    const Term stays = marks_no_value(field.column, hashed) < shares.sum(true).as(Type::int64);
    return pooled(rows, shares * stays.as(Type::float32), field.pooling);
  }

  Graph& graph_;
  const Schema::State& state_;
  std::vector<Term> inputs_;
  std::map<u32, Term> terms_;  ///< The inputs of the columns that are text.
  std::vector<Term> values_;   ///< For each column that has numbers or dates.
  std::vector<Term> numbers_;
  EncodedRows encoded_;
};

}  // namespace

EncodedRows encode_columns(Graph& graph, const Schema& schema) {
  return ColumnEncoder(graph, schema.state()).encode();
}

}  // namespace weft::onnx
