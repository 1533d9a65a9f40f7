// Folders and lists of files whose parts differ.
#include <filesystem>

#include "weft/tests/data/loading.h"

namespace weft::test {
namespace {

void write_below(const TempDir& dir, const std::string& name, const std::string& text) {
  std::filesystem::create_directories(std::filesystem::path(dir.path(name)).parent_path());
  dir.write(name, text);
}

TEST_CASE("a column that only later parts have is a column, for training and for new rows") {
  const TempDir dir;
  write_below(dir, "1.csv", "size,y\n1.5,1\n2,0\n");
  write_below(dir, "2.csv", "price,size,y\n0.5,3,1\n2.5,4,0\n");
  write_below(dir, "3.csv", "y,size\n1,5\n");
  write_below(dir, "kind=p/4.csv", "size,y,Price,shop\n6,0,3.5,a\n7,1,,a\n");
  const TrainingData parts = load_source({{dir.path()}});
  CHECK(same_data(parts, load_text("size,y,price,shop,kind\n1.5,1,,,\n2,0,,,\n3,1,0.5,,\n"
                                   "4,0,2.5,,\n5,1,,,\n6,0,3.5,a,p\n7,1,,a,p\n")));
  CHECK(parts.schema.needed_columns().size() == 4);
  std::vector<float> numbers;
  encode_chunks({{dir.path()}}, parts.schema, {}, *make_threads(1), [&](const EncodedChunk& chunk) {
    numbers.insert(numbers.end(), chunk.data.numbers.begin(), chunk.data.numbers.end());
  });
  CHECK(std::ranges::equal(numbers, parts.train.numbers));

  write_below(dir, "5.csv", "sizes,y\n8,0\n");
  CHECK_FAILS_WITH(load_source({{dir.path()}}), "has no column 'size'");
}

TEST_CASE("an empty file among others is passed over") {
  const TempDir dir;
  const std::string rows = "size,y\n1.5,1\n2,0\n";
  const std::string empty = dir.write("0.csv", "");
  CHECK(same_data(load_source({{empty, dir.write("1.csv", rows), dir.write("2.gz", gzipped(""))}}),
                  load_text(rows)));
  CHECK_FAILS_WITH(load_source({{empty, empty}}), "0.csv");
}

TEST_CASE("a table with a log is refused by name, from above it and from within") {
  for (const auto& [log, format] : {std::pair("_delta_log/0.json", "Delta Lake"),
                                    {".hoodie/hoodie.properties", "Hudi"},
                                    {"metadata/v1.metadata.json", "Iceberg"}}) {
    const TempDir dir;
    write_below(dir, "sales/data/day=1/0.csv", "size,y\n1.5,1\n2,0\n");
    CHECK(load_source({{dir.path("sales")}}).train.rows == 2);
    write_below(dir, std::string("sales/") + log, "{}");
    for (const char* folder : {"", "sales", "sales/", "sales/data", "sales/data/day=1"})
      CHECK_FAILS_WITH(load_source({{dir.path(folder)}}), std::string(format));
    CHECK(load_source({{dir.path("sales/data/day=1/0.csv")}}).train.rows == 2);
  }
}

}  // namespace
}  // namespace weft::test
