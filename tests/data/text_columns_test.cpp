#include <set>

#include "weft/data/read/terms.h"
#include "weft/tests/data/loading.h"

namespace weft::test {
namespace {

std::set<std::string> terms_in(std::string_view text) {
  const Dictionary terms = terms_of(words_of(text));
  std::set<std::string> all;
  for (u32 code = 0; code < terms.size(); ++code) all.emplace(terms.text(code));
  return all;
}

/// Five of 40 words, in an order that no other row is likely to have.
std::string sentence(u64 row) {
  std::string text;
  for (u64 place = 0; place < 5; ++place) text += fmt::format("w{} ", mix64(8 * row + place) % 40);
  return text + (row % 2 == 0 ? "great" : "awful");
}

template <class Cell>
std::string column_x(u64 rows, const Cell& cell) {
  return make_csv("x,k,y", rows, [&](u64 row) {
    return fmt::format("\"{}\",k{},{}", std::string(cell(row)), row % 3, row % 2);
  });
}

template <class Cell>
std::string role_of_x(const Cell& cell, const ColumnOptions& options = {"y"}) {
  const std::string first = load_text(column_x(200, cell), options).schema.describe().at(1);
  return first.starts_with("x: ") ? first.substr(3) : "left out";
}

std::vector<std::string> components(u64 row) {
  return {fmt::format("{}.5", row), fmt::format("-{}.25", row % 7), fmt::format("{}", row % 3)};
}

}  // namespace

TEST_CASE("a text is its words, their pairs and their pieces, in any script and letter case") {
  CHECK(terms_in("Not  GOOD!") == std::set<std::string>{"not", "#<not", "#not>", "good", "not good",
                                                        "#<goo", "#good", "#ood>", "!", "good !"});
  CHECK(words_of("Straße\nCAFÉ ｗｉｄｅ don't 3.5") ==
        Texts{"strasse", "café", "wide", "don't", "3.5"});
  CHECK(terms_in("ПРИВЕТ").contains("#<при"));
  CHECK(words_of("ภาษาไทย") == Texts{"ภาษา", "ไทย"});
  const std::set<std::string> chinese = terms_in("味道不错");
  for (const char* term : {"味道", "味道 不错", "#味", "#道不"}) CHECK(chinese.contains(term));
  CHECK(terms_in(" \t\x01").empty());
}

TEST_CASE("accents are composed wherever they lie in a long text") {
  for (u64 shift = 0; shift < 5; ++shift) {
    std::string composed(shift, ' ');
    std::string decomposed = composed;
    for (u64 word = 0; word < 900; ++word) {
      composed += "\u1ec7 \ud55c ";
      decomposed += "e\u0302\u0323 \u1112\u1161\u11ab ";
    }
    CHECK(words_of(decomposed) == words_of(composed));
  }
}

TEST_CASE("phrases are text, and ids too if they repeat; codes are not") {
  CHECK(role_of_x(sentence).starts_with("text, "));
  CHECK(role_of_x([](u64 row) {
          return sentence(row) + " | " + sentence(row + 999);
        }).starts_with("text, "));
  CHECK_CONTAINS(role_of_x([](u64 row) { return sentence(row % 50); }),
                 "categorical, 50 ids, and text");
  CHECK(role_of_x([](u64 row) { return sentence(row % 5); }) == "categorical, 5 ids");
  CHECK(role_of_x([](u64 row) {
          return fmt::format("Ann Lee{}|Bo Ek", row);
        }).starts_with("multi-valued"));
  for (const char* form : {"ab-{}-cd-ef", "ann{}@mail.org", "/usr/lib/x{}", "order {}"})
    CHECK(role_of_x([&](u64 row) { return fmt::format(fmt::runtime(form), row); }) == "left out");

  CHECK(role_of_x(sentence, {.target = "y", .categorical = {"x"}}) == "categorical, 200 ids");
  CHECK(role_of_x([](u64 row) { return fmt::format("/usr/x{}", row); },
                  {.target = "y", .hash_buckets = {"9"}, .text = {"x"}})
            .starts_with("text, "));
  CHECK_FAILS_WITH(role_of_x(sentence, {.target = "y", .text = {"y"}}), "it is the target");
  CHECK_FAILS_WITH(role_of_x(sentence, {.target = "y", .hash_buckets = {"x=9"}, .text = {"x"}}),
                   "--hash-buckets cannot name 'x'");
}

TEST_CASE("a rare term counts twice, and one that training lacks has the reserved row") {
  const std::string rows = column_x(200, [](u64 row) {
    return sentence(row) + (row < 2 ? " . q" : row == 2 ? " . z" : "");
  });
  const TrainingData data = load_text(rows);
  const Schema stored = Schema::from_stored(data.schema.to_json(), data.schema.vocabulary_bytes());
  const auto bag = [&](const std::string& text) {
    return encode_text("x,k\n" + text + ",k1\n", stored).bag_ids;
  };
  const auto row_of = [&](const char* term) {
    return static_cast<u32>(stored.row_of(stored.table_of("x"), term).value());
  };
  CHECK(bag("Q") == std::vector{row_of("q"), row_of("q")});
  CHECK(std::ranges::count(bag("great great"), row_of("great")) == 1);
  CHECK(bag("z") == std::vector{Schema::kReservedRow});
  CHECK(bag("NA").empty());
  CHECK(encode_text(rows, stored).bag_ids == vector_of(data.train.bags[0].ids));
}

TEST_CASE("a text that says nothing of the target keeps only its commonest terms, unless named") {
  const auto terms_kept = [](u64 seed, bool tells, const ColumnOptions& options = {"y"}) {
    const TrainingData data = load_text(
        column_x(600,
                 [&](u64 row) {
                   const u64 draw = mix64(600 * seed + row);
                   return fmt::format("the a{} b{}", draw % 50,
                                      2 * (draw / 50 % 25) + (tells ? row : draw >> 40) % 2);
                 }),
        options);
    return data.schema.row_of(data.schema.table_of("x"), "b7").has_value();
  };
  u64 false_alarms = 0;
  for (u64 seed = 0; seed < 20; ++seed) {
    CHECK(terms_kept(seed, true));
    false_alarms += terms_kept(seed, false) ? 1 : 0;
  }
  CHECK(false_alarms <= 2);
  CHECK(terms_kept(0, false, {.target = "y", .text = {"x"}}));
}

TEST_CASE("a text of the longest cell is read, and a longer one is refused") {
  std::string longest;
  while (longest.size() + 40 < (1 << 20)) longest += "很好吃的 and on ";
  const auto with = [&](const std::string& text) {
    return load_text(column_x(60, [&](u64 row) { return row == 7 ? text : sentence(row); }));
  };
  CHECK(with(longest).train.rows == 60);
  CHECK_FAILS_WITH(with(longest + std::string(50, 'a')),
                   "line 9: the cell in column 'x' is longer");
}

TEST_CASE(
    "a vector is the numbers that its components would be as columns, however it is written") {
  const TrainingData apart = load_text(
      make_csv("a,b,c,k,y", 60,
               [](u64 row) {
                 return fmt::format("{},k{},{}", joined(components(row), ","), row % 3, row % 2);
               }),
      {.target = "y", .numeric = {"c"}});
  const auto same_order = [&](const TrainingData& data) {
    REQUIRE(data.schema.describe().at(1) == "x: vector of 3 numbers");
    const u64 width = apart.train.numbers.size() / 60;
    for (u64 i = 3; i < data.train.numbers.size(); ++i) {
      const u64 at = i / 3 * width + i % 3;
      CHECK((data.train.numbers[i] <=> data.train.numbers[i - 3]) ==
            (apart.train.numbers[at] <=> apart.train.numbers[at - width]));
    }
  };
  const TrainingData json = load_text(make_csv("", 60, [](u64 row) {
    return fmt::format(R"({{"x": [{}], "k": "k{}", "y": {}}})", joined(components(row), ","),
                       row % 3, row % 2);
  }));
  same_order(json);
  for (const std::string_view separator : {"|", ", ", " ", ";"}) {
    const bool is_printed = separator.back() == ' ';
    const TrainingData text = load_text(column_x(60, [&](u64 row) {
      const std::string items = joined(components(row), separator);
      return is_printed ? "[" + items + "]" : items;
    }));
    CHECK(bytes_of(text.train) == bytes_of(json.train));
  }
  const Schema stored = Schema::from_stored(json.schema.to_json(), json.schema.vocabulary_bytes());
  const std::vector<float> ends = encode_text("x,k\n-9||9,k\n,k\n", stored).numbers;
  CHECK(ends == std::vector<float>{-1, 0, 1, 0, 0, 0});
  CHECK_FAILS_WITH(
      encode_text("x,k\n1|2|3,k\n1|2,k\n", stored),
      "line 3: the vector in column 'x' has 2 numbers, and the column's others have 3");
  CHECK_FAILS_WITH(encode_text("x,k\n1|...|3,k\n", stored), "has '...', which is no number");
}

TEST_CASE("lists of whole numbers and of codes are ids, and uneven vectors are an error") {
  const auto whole = [](u64 row) { return fmt::format("{}|{}", row % 9, row % 5); };
  CHECK(role_of_x(whole).starts_with("multi-valued"));
  CHECK(role_of_x(whole, {.target = "y", .numeric = {"x"}}) == "vector of 2 numbers");
  CHECK(role_of_x([](u64 row) {
          return row % 2 == 0 ? "250.01|401.9" : "428.1";
        }).starts_with("multi-valued"));
  CHECK(role_of_x([](u64 row) { return fmt::format("{},234.5", row + 1); }).starts_with("numeric"));

  const auto json = [](u64 nulls) {
    return make_csv("", nulls + 9, [=](u64 row) {
      const char* const vector = row < nulls ? "null" : row == nulls + 4 ? "[0.5]" : "[0.5, 1]";
      return fmt::format(R"({{"x": {}, "y": {}}})", vector, row % 2);
    });
  };
  CHECK_FAILS_WITH(load_text(json(0)), "line 6: the vector in column 'x' has 1 number");
  CHECK_FAILS_WITH(load_text(json(5000)), "line 5006: the vector in column 'x' has 1 number");
  CHECK(load_text(json(0), {.target = "y", .multi_valued = {"x"}}).train.bags.size() == 1);
}

}  // namespace weft::test
