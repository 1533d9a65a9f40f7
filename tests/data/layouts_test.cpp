#include <fcntl.h>
#include <unistd.h>

#include "weft/data/limits.h"
#include "weft/data/read/formats.h"
#include "weft/tests/data/loading.h"

namespace weft::test {
namespace {

constexpr std::string_view kClean =
    "name,size,y\nzoé,1.5,yes\nbob,,no\nzoé,-20,no\ncy,4000,yes\n,7.25,no\nbob,8,yes\n";

std::string as_utf16(std::string_view latin1, bool big_endian) {
  std::string bytes;
  for (const char c : latin1) bytes += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return bytes;
}

/// Draws from a seed, one after another.
struct Draws {
  Random random;
  u64 index = 0;

  u64 below(u64 limit) { return random.bits(index++) % limit; }
  std::string among(const Texts& choices) { return choices[below(choices.size())]; }
};

/// A table with awkward ids, numbers and labels, some of each missing.
std::vector<FrameColumn> random_frame(Draws& draws, u64 rows) {
  const Texts awkward = {"a,b",       "a;b", "say \"hi\"", "two\nlines", "\"", "x::y",
                         "tab\there", "zoé", "007",        "7",          ""};
  Texts labels;
  Texts users;
  Texts words;
  std::vector<double> sizes;
  for (u64 row = 0; row < rows; ++row) {
    labels.push_back(row < 2 ? Texts{"no", "yes"}[row] : draws.among({"no", "yes", "no", ""}));
    users.push_back(fmt::format("user-{}", draws.below(1 + draws.below(rows))));
    words.push_back(row == 0 ? "word" : draws.among(awkward));
    sizes.push_back(draws.below(9) == 0 ? NAN : static_cast<double>(draws.below(4000)) / 4 - 100);
  }
  return {{"user", users}, {"size", sizes}, {"word", words}, {"y", labels}};
}

std::string random_layout(Draws& draws, const std::vector<FrameColumn>& frame, u64 begin, u64 end) {
  const std::string separator = draws.among({",", "\t", ";", "|", "::", ", "});
  const std::string line_end = draws.among({"\n", "\r\n", "\r"});
  const std::string missing = draws.among({"", "?", "NA"});
  const bool quote_all = draws.below(3) == 0;
  const bool decimal_comma = std::get<Texts>(frame[0].values).size() % 3 == 0;  // In all parts.
  const auto cell = [&](std::string text) {
    if (text.empty()) text = missing;
    if (!quote_all && text.find_first_of(separator + "\"\n") == std::string::npos) return text;
    return "\"" + replaced(text, "\"", "\"\"") + "\"";
  };
  std::string text = draws.among({"", "Export of users\n\n"});
  text += joined({cell("user"), cell("size"), cell("word"), cell("y")}, separator);
  for (u64 row = begin; row < end; ++row) {
    const auto word = [&](size_t column) {
      return cell(std::get<Texts>(frame[column].values)[row]);
    };
    const double size = std::get<std::vector<double>>(frame[1].values)[row];
    const std::string number = std::isnan(size) ? "" : fmt::format("{}", size);
    text += draws.below(50) == 0 ? "\n\n" : "\n";
    text +=
        joined({word(0), cell(replaced(number, ".", decimal_comma ? "," : ".")), word(2), word(3)},
               separator);
  }
  text = replaced(text + draws.among({"", "\n", "\n\n"}), "\n", line_end);
  const u64 encoding = draws.below(5);
  if (encoding == 0) text = "\xef\xbb\xbf" + text;
  if (encoding == 1 || encoding == 2) text = replaced(text, "é", "\xe9");
  if (encoding == 2) text = as_utf16(text, draws.below(2) == 0);
  const u64 packing = draws.below(4);
  return packing == 0 ? gzipped(text) : packing == 1 ? zstd_packed(text) : text;
}

}  // namespace

TEST_CASE("files as people have them give the same data as a clean one") {
  const TrainingData clean = load_text(kClean);
  const std::string text(kClean);
  const std::string latin1 = replaced(text, "é", "\xe9");
  const std::string semicolons = replaced(text, ",", ";");
  const Texts variants = {
      "\xff\xfe" + as_utf16(latin1, false),
      "\xfe\xff" + as_utf16(latin1, true),
      replaced(replaced(text, ",,", ",?,"), "\n,", "\nNA,"),
      replaced(replaced(replaced(text, ",,", ",?,"), "\n,", "\n?,"), ",", "   "),
      replaced(text, ",", " , "),
      replaced(text, ",", "\x01"),
      replaced(text, "\n", ",\n"),
      replaced(replaced(text, "yes\n", "yes,\n"), "no\n", "no,\n"),
      replaced(text, "cy", "  \n,,\ncy"),
      replaced(text, "cy", "name,size,y\ncy"),
      replaced(text, "4000", "\"4,000\""),
      replaced(text, "-20,no", "(20),No"),
      replaced(replaced(semicolons, ".", ","), "4000", "4.000"),
      "sep=;\n" + semicolons,
      "Sizes,,\n,,\n" + text,
      "Exported,today\nBy,someone\n\n" + text,
      text + "Total,3996.75,yes\n",
      text + "dee,3,\n"};
  for (const std::string& variant : variants) {
    INFO(variant);
    CHECK(same_data(load_text(variant), clean));
  }
  CHECK(bytes_of(load_text(replaced(text, "name,size,y", " NAME ,Size, Y")).train) ==
        bytes_of(clean.train));
}

TEST_CASE("random tables give the same data in any layout, in parts, and as a frame") {
  for (u64 seed = 0; seed < 120; ++seed) {
    INFO(seed);
    Draws draws{Random(seed)};
    const u64 rows = seed % 40 == 0 ? 20000 : 8 + draws.below(200);
    const auto frame = std::make_shared<std::vector<FrameColumn>>(random_frame(draws, rows));
    const LoadOptions options{.columns = {"y"}, .validation_fraction = 0.2, .seed = seed};
    const TempDir dir;
    const u64 cut = 1 + draws.below(rows);
    Source files{{dir.write("1", random_layout(draws, *frame, 0, cut)),
                  dir.write("2", random_layout(draws, *frame, cut, rows))}};
    CHECK(same_data(load_training_data(files, options, *make_threads(1 + seed % 5)),
                    load_training_data({{}, frame}, options, two_threads())));
  }
}

TEST_CASE("records are the same wherever the text is cut") {
  const auto records = [](const std::string& text, u64 bytes, const std::string& separator) {
    RecordCutter cutter(std::make_unique<DecodedStream>(memory_bytes(text, "text"), "utf-8", ""));
    std::string all;
    while (const auto chunk = cutter.next(bytes, separator)) {
      for (CellSplitter splitter(*chunk, separator); !splitter.done();) {
        all += fmt::format("\n{}:", splitter.line());
        std::vector<std::string_view> cells;
        splitter.split(cells);
        for (const std::string_view cell : cells) all += fmt::format("[{}]", cell);
      }
    }
    return all;
  };
  CHECK(records("a,\"b\n\"\"c\", d \r\n\"e\" f,5\"", 99, ",") ==
        "\n1:[a][b\n\"c][d]\n3:[\"e\" f][5\"]");
  for (u64 seed = 0; seed < 6000; ++seed) {
    Draws draws{Random(seed)};
    const std::string separator = draws.among({",", "::", "\t", " "});
    std::string text;
    for (u64 i = draws.below(40); i > 0; --i)
      text += draws.among({"a", "\"", "\"", "\\", " ", "\n", "\r", separator});
    INFO(text);
    CHECK(records(text, 1 + draws.below(8), separator) == records(text, 4096, separator));
  }
}

TEST_CASE("standard input is read as a file is") {
  std::array<int, 2> ends{};
  REQUIRE(::pipe(ends.data()) == 0);
  const std::string packed = gzipped(std::string(kClean));
  File(ends[1], "pipe").write(packed.data(), packed.size(), std::nullopt);
  const File reading(ends[0], "pipe");
  const File saved(::dup(STDIN_FILENO), "input");
  ::dup2(reading.descriptor(), STDIN_FILENO);
  const TrainingData piped = load_source({{"-"}});
  ::dup2(saved.descriptor(), STDIN_FILENO);
  CHECK(same_data(piped, load_text(kClean)));
}

TEST_CASE("a file with no header has columns c1, c2 and so on") {
  const std::string criteo = "1\t5\t\t68fd1e64\t\n0\t\t3\t12345678\t\n0\t2\t4\t05db9164\tab\n";
  const TrainingData data = load_text(criteo, {"c1"});
  CHECK(data.train.rows == 3);
  CHECK_CONTAINS(told(data), "c2: numeric, 2 to 5");
  CHECK_CONTAINS(told(data), "c4: categorical, 3 ids");
  CHECK(load_text("a,x\nb,y\nc,z\n", {"c2"}).train.rows == 3);
  CHECK(load_text("1,2\n3,4\n5,6\n", {"2"}).train.rows == 2);
  CHECK(load_text("c1,c2\n3,4\n5,6\n", {"c2"}).train.rows == 2);

  const TrainingData titled = load_text("|1x3 title\n25, a, no.\n38, b, yes.\n", {"c3"});
  CHECK(titled.train.rows == 2);
  CHECK_CONTAINS(told(titled), "skipped 1 line above the table");
}

TEST_CASE("later files are matched by name, or by position if they have no header") {
  const TempDir dir;
  const std::string first = dir.write("1", "name,size,y\nzoé,1.5,yes\nbob,,no\n");
  const std::string second = dir.write("2", "Y;name;size\nno;zoé;-20\nyes;cy;4000\n");
  CHECK(same_data(load_source({{first, second, dir.write("3", ",7.25,no\nbob,8,yes\n")}}),
                  load_text(kClean)));
  CHECK_FAILS_WITH(load_source({{first, dir.write("4", "name,y\na,no\n")}}),
                   "4' has no column 'size'");
}

TEST_CASE("a file that cannot be read gets a message with the cause and the place") {
  const std::string long_file =
      make_csv("a,y", 60000, [](u64 row) { return fmt::format("x,{}", row % 2); });
  CHECK_FAILS_WITH(load_text(long_file + "x,1,2\n" + long_file + "x\n"),
                   "line 60002 has 3 fields, but the header has 2");
  CHECK_FAILS_WITH(load_text("a,b,y\n1,2,0\n3,4\n"), "line 3 has 2 fields");
  CHECK_FAILS_WITH(load_text("a,y\n\"x,0\nz,1\n"),
                   "line 2: a quote opens a cell and is not closed");
  CHECK_FAILS_WITH(load_text("a,b\n1,2\n"),
                   "no column 'y', which --target names. Its columns are: a, b");
  CHECK_FAILS_WITH(load_text("a,a,y\n1,2,0\n"), "columns 1 and 2 are both called 'a'");
  CHECK_FAILS_WITH(load_text(""), "is empty");
  CHECK_FAILS_WITH(load_text("a,y\n"), "has no rows of data");
  CHECK_FAILS_WITH(load_text("a,y\n1,\n"), "has no rows with a target");
  CHECK_FAILS_WITH(load_text("y\n1\n0\n"), "no column to learn from");
  CHECK_FAILS_WITH(load_text("PK\x03\x04..."), "is damaged");
  CHECK_FAILS_WITH(load_text("[\n{\"y\": 1}\n]"), "is JSON");
  CHECK_FAILS_WITH(load_text(std::string(500, '\0')), "is not text");
  CHECK_FAILS_WITH(load_text("a,y\n\xe9,1\nb,0\n", {"y"}, {.encoding = "utf-8"}),
                   "line 2 is not valid text in column 'a'");
  CHECK_FAILS_WITH(load_text(kClean, {"y"}, {.format = "xml"}), "--format must be");
  CHECK_FAILS_WITH(load_source({{"no-such-file.csv"}}), "cannot open 'no-such-file.csv'");
  CHECK_FAILS_WITH(load_source({{TempDir().path()}}), "has no file with rows");
}

TEST_CASE("limits are refused by name") {
  const std::string cell(kMaxCellBytes, 'x');
  CHECK(load_text("a,y\n" + cell + ",1\nb,0\n").train.rows == 2);
  CHECK_FAILS_WITH(load_text("a,y\nx" + cell + ",1\nb,0\n"),
                   "line 2: the cell in column 'a' is longer");
  CHECK_FAILS_WITH(load_text("y" + replaced(std::string(kMaxColumns, ','), ",", ",a")),
                   "limit of 65536 columns");
  CHECK_FAILS_WITH(load_text(zstd_packed(std::string(kMaxRowBytes + 1, 'x'))),
                   "line 1 is longer than the limit");
  CHECK_FAILS_WITH(load_text(make_csv("a,y", kMaxClasses + 1,
                                      [](u64 row) { return fmt::format("1,k{}", row); })),
                   "limit of 100000 classes");
}

TEST_CASE("sparse rows give the same data as the columns they stand for") {
  const ColumnOptions label{"label"};
  const std::string libsvm = "+1 1:0.5 3:1 7:1 # remark\n-1 1:2 10:3 7:1\n\n-1 10:4 3:0\n";
  const TrainingData svm = load_text(libsvm, label);
  CHECK(same_data(svm, load_text("label,x1,x10,features\n+1,0.5,0,3|7\n-1,2,3,7\n-1,0,4,\n",
                                 {.target = "label", .pooling = {"sum"}})));
  CHECK(same_data(svm, load_text(libsvm, {})));
  CHECK(vector_of(svm.train.targets) == std::vector<float>{1, 0, 0});
  CHECK(encode_text("1:0.5 3:1 7:1\n1:2 10:3 7:1\n10:4\n", svm.schema).numbers ==
        vector_of(svm.train.numbers));

  CHECK(same_data(load_text("4.5 0:1 7:1\n3 1:1 8:1\n2 0:1 8:1\n", label),
                  load_text("label,position1,position2\n4.5,0,7\n3,1,8\n2,0,8\n",
                            {.target = "label", .categorical = {"position1", "position2"}})));
  CHECK(same_data(load_text("1 0:5:1 1:6:0.5 2:8:1 2:9:1\n0 0:4:1 1:6:0.25 2:9:1\n", label),
                  load_text("label,x1_6,field0,features2\n1,0.5,5,8|9\n0,0.25,4,9\n",
                            {.target = "label", .categorical = {"field0"}, .pooling = {"sum"}})));
  CHECK_FAILS_WITH(load_text("1 1:1\n0 2:x\n", label, {.format = "libsvm"}),
                   "line 2: '2:x' is neither");
  CHECK(load_text("7,2024-01-31 12:30\n8,2024-02-01 13:30\n", {"c1"})
            .schema.describe()[1]
            .starts_with("c2: date"));
}

}  // namespace weft::test
