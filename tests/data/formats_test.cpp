#include <set>

#include "weft/support/byte_stream.h"
#include "weft/tests/backends.h"
#include "weft/tests/data/loading.h"

namespace weft::test {
namespace {

constexpr const char* kPlainRows = "kind,size,y\np,1.5,1\nq,,0\np,-20,0\nr,7,1\n";

Texts kept_cells(const std::string& text, const std::string& column) {
  return encode_text(text, load_text(text).schema, {false, {column}}).kept;
}

}  // namespace

TEST_CASE("an archive of one file is read as that file") {
  const TrainingData plain = load_text(kPlainRows);
  for (const std::string& packed :
       {packed_with("xz", kPlainRows), packed_with("bzip2", kPlainRows),
        packed_with("lz4", kPlainRows),
        archived({{"a/rows.csv", kPlainRows}, {"__MACOSX/a/._rows.csv", "x"}}, "zip"),
        archived({{".DS_Store", "x"}, {"rows.csv.gz", gzipped(kPlainRows)}}, "ustar", "gzip")}) {
    CHECK(same_data(load_text(packed), plain));
  }
  CHECK_FAILS_WITH(load_text(archived({{"train.csv", kPlainRows}, {"test.csv", "x"}}, "zip")),
                   "(train.csv) also holds 'test.csv'");
  CHECK_FAILS_WITH(load_text(archived({{"[Content_Types].xml", "<"}}, "zip")), "Excel");
  CHECK_FAILS_WITH(load_text(gzipped(gzipped(gzipped(gzipped(kPlainRows))))), "limit of 3 layers");
}

TEST_CASE("a file that expands without end is refused") {
  const std::string frame = zstd_packed(std::string(1 << 22, '\n'));
  std::string frames;
  while (frames.size() < 200 * frame.size()) frames += frame;
  const auto stream = decompressed(memory_bytes(gzipped(frames), "it"));
  std::string block(1 << 20, '\0');
  CHECK_FAILS_WITH(while (stream->read(block.data(), block.size()) > 0){}, "limit of 1000 times");
  CHECK(stream->position() < 2 * kFreeExpansion);
}

TEST_CASE("text is read in any encoding that iconv knows, and a model remembers which") {
  const TrainingData russian =
      load_text("a,y\n\xe4\xe0,\xe4\xe0\nb,\xed\xe5\xf2\n", {"y"}, {.encoding = "cp1251"});
  CHECK(russian.schema.classes() == Texts{"да", "нет"});
  const u32 row = russian.schema.row_of(0, "да").value();
  CHECK(encode_text("a\n\xe4\xe0\n", russian.schema).ids == std::vector{row});
  CHECK(encode_text("a\nда\nда\n", russian.schema).ids == std::vector{row, row});
  // The second byte of this letter is a backslash in ASCII.
  CHECK(
      load_text("a,y\n\"\x95\x5c\",1\nb,0\n", {"y"}, {.encoding = "cp932"}).schema.row_of(0, "表"));
  CHECK_FAILS_WITH(load_text(kPlainRows, {"y"}, {.encoding = "klingon"}), "iconv --list");

  const std::string ascii =
      make_csv("a,y", 90000, [](u64 row) { return fmt::format("b,{}", row % 2); });
  CHECK(same_data(load_text(ascii + "\x80 \xe9,1\n"), load_text(ascii + "€ é,1\n")));
  CHECK_FAILS_WITH(load_text(std::string("a\0,\0y\0\n\0b\0,\0001", 13)), "cut short");
}

TEST_CASE("what is wrong in a column that the model does not use is no error") {
  const Schema schema = load_text("city,y\nKöln,1\nBonn,0\n").schema;
  const std::vector<u32> ids = encode_text("city\nBonn\nKöln\n", schema).ids;
  CHECK(encode_text("city,note\nBonn,\xff\nKöln,a\n", schema).ids == ids);
  CHECK(encode_text("city,note\nBonn,a\nK\xf6ln,a\n", schema).ids == ids);
  CHECK(encode_text("n,city,n\n1,Bonn,2\n1,Köln,2\n", schema).ids == ids);
  CHECK(encode_text("city,n\nBonn," + std::string(3 << 20, 'x') + "\nKöln,\n", schema).ids == ids);
  CHECK_FAILS_WITH(encode_text("city\nKöln\nB\xffnn\n", schema), "line 3 is not valid text");
  const std::string notes = make_csv("a,note,y", 60, [](u64 row) {
    return fmt::format("é{},{}{},{}", row % 3, row == 0 ? "\xff" : "n", row, row % 2);
  });
  CHECK(load_text(notes).schema.row_of(0, "é1"));
}

TEST_CASE("quotes are read as Spark and R write them, and stray ones swallow no row") {
  CHECK(kept_cells("a,y\n\"24\\\", black\",1\n\"a \\\"b\\\"\",0\n\"c:\\d\\\",1\n\"e,\"\"f\",0\n",
                   "a") == Texts{"24\", black", "a \"b\"", "c:\\d\\", "e,\"f"});
  CHECK(kept_cells("a\ty\n\"best\t1\nb\t0\npipe 5\"\t1\n\"two\nlines\"\t0\n", "a") ==
        Texts{"\"best", "b", "pipe 5\"", "two\nlines"});
  CHECK_CONTAINS(told(load_text("a,y\n\"best,1\nb,0\n5\",1\nc,0\n")), "line 2 to 4: a quoted cell");
}

TEST_CASE("R's row names and a spreadsheet's unnamed columns are taken") {
  const TrainingData plain = load_text(kPlainRows);
  const TrainingData from_r = load_text(
      "\"kind\" \"size\" \"y\"\n\"1\" \"p\" 1.5 1\n\"2\" \"q\" NA 0\n\"3\" \"p\" -20 0\n\"4\" "
      "\"r\" 7 1\n",
      {.target = "y", .ignore = {"unnamed"}});
  CHECK(bytes_of(from_r.train) == bytes_of(plain.train));
  CHECK(encode_text("kind\tsize\n9\tp\t1.5\n", from_r.schema).ids ==
        encode_text("kind,size\np,1.5\n", plain.schema).ids);
  CHECK_FAILS_WITH(load_text("id,y\n1,2,50\n2,3,75\n3,1,20\n"), "line 2 has 3 fields");

  const TrainingData sheet = load_text(make_csv("a,y,,", 300, [](u64 row) {
    return fmt::format("k{0},{0},{1}", row % 2, row == 250 ? "see,note" : ",");
  }));
  CHECK(sheet.train.rows == 300);
  CHECK_CONTAINS(told(sheet), "line 252: a cell in a last column with no name was left out");
}

TEST_CASE("a folder is read as its parts, with the columns that its subfolders name") {
  const TempDir dir;
  for (const char* folder :
       {"kind=p", "kind=q%2F", "kind=__HIVE_DEFAULT_PARTITION__", "_temporary"}) {
    std::filesystem::create_directory(dir.path(folder));
  }
  dir.write("kind=p/part-1.csv.gz", gzipped("size,y\n7,1\n"));
  dir.write("kind=p/part-0.csv", "size,y\n1.5,1\n");
  dir.write("kind=p/part-2.csv", "");
  dir.write("kind=p/part-3.csv.gz", gzipped(""));
  dir.write("kind=p/part-4.csv.bz2", packed_with("bzip2", ""));
  dir.write("kind=p/.part-0.csv.crc", "crc");
  dir.write("kind=q%2F/part-0.csv", "size,y\n2,0\n");
  dir.write("kind=__HIVE_DEFAULT_PARTITION__/part-0.csv", "size,y\n3,0\n");
  dir.write("_temporary/part-0.csv", "size,y\n9,0\n");
  dir.write("_SUCCESS", "");
  CHECK(same_data(load_source({{dir.path()}}),
                  load_text("size,y,kind\n3,0,\n1.5,1,p\n7,1,p\n2,0,q/\n")));
}

TEST_CASE("JSON Lines give the same data as the columns they stand for") {
  const TrainingData json = load_text(
      R"({"id": 9007199254740993, "at": {"city": "K\u00f6ln"}, "tags": ["a", 7], "y": 1})"
      "\n\n"
      R"({"y": 0, "id": 9007199254740992, "tags": [], "size": 1.250, "at": {"city": null}})"
      "\n"
      R"({"id": 7, "size": NaN, "tags": ["a"], "y": 1})"
      "\n");
  const TrainingData csv = load_text(
      "id,at.city,tags,y,size\n9007199254740993,Köln,a|7,1,\n9007199254740992,,,0,1.25\n7,,a,1,\n");
  CHECK(same_data(json, csv));
  const Encoded sparse = encode_text(R"({"id": 7, "other": {}})", json.schema);
  CHECK(sparse.ids == encode_text("id,at.city,tags,size\n7,,,\n", json.schema).ids);
  CHECK_CONTAINS(joined(sparse.summary.notes), "no value for: at.city, tags, size");
  CHECK_FAILS_WITH(encode_text("// rows\n{\"id\": 7}", json.schema), "line 1 is not one JSON");
  CHECK_FAILS_WITH(encode_text(R"({"other": 1})", json.schema), "no column 'id'");
  for (const char* bad : {R"({"y": 1)", R"({"y": 1} {"y": 0})", "[1]", R"({"y": })"}) {
    CHECK_FAILS_WITH(load_text(std::string("{\"a\": 1, \"y\": 0}\n") + bad),
                     "line 2 is not one JSON object");
  }
}

TEST_CASE("libsvm rows may have weights, and new ones may lack an index or have another order") {
  CHECK(same_data(
      load_text("1:3 3:1 7:0.5\n0 4:1 7:2\n-1:0 9:0 3:1 7:0.5\n", {}),
      load_text("label,x7,features,weight\n1,0.5,3,3\n0,2,4,1\n", {.target = "label",
                                                                   .weight = "weight",
                                                                   .multi_valued = {"features"},
                                                                   .pooling = {"sum"}})));
  const Schema schema = load_text("1 0:1 7:1\n0 1:1 8:1\n", {}).schema;
  CHECK(encode_text("0 8:1 0:1\n0 8:1\n0 7:1 5:1\n", schema).ids ==
        std::vector<u32>{1, 2, 0, 2, 0, 1});
  CHECK(encode_text("0\n", schema).ids == std::vector<u32>{0, 0});
}

TEST_CASE("libsvm values still count where too many indices vary to have a column each") {
  std::string rows;
  for (const char* value : {"1", "8", "-8", "1", "8", "-8"}) {
    for (int index = 0; index < 4200; index += 2) {
      rows +=
          fmt::format("{} {}:{} {}:{}\n", value[0] == '8' ? 1 : 0, index, value, index + 1, value);
    }
  }
  const Schema schema = load_text(rows, {}).schema;
  const auto ids_of = [&](const std::string& value) {
    return encode_text("0 7:" + value + "\n", schema).bag_ids;
  };
  CHECK(ids_of("8") == ids_of("8.5"));
  CHECK(std::set{ids_of("1"), ids_of("8"), ids_of("-8")}.size() == 3);
}

TEST_CASE("formats that are not read are named") {
  CHECK_FAILS_WITH(load_text("1 |f a:0.5 b\n-1 2 'tag|f a:1 c\n", {"c1"}), "Vowpal Wabbit");
  CHECK_FAILS_WITH(load_text("1 | price:.2 age:3\n0 | price:.1\n"), "Vowpal Wabbit");
  const std::string arff =
      "% rows\n@RELATION r\n@attribute a real\n@attribute y {p,q}\n@data\n1,p\n2,q\n";
  CHECK_FAILS_WITH(load_text(arff), "is an ARFF file; save it as CSV, or give --skip-lines 5");
  CHECK(load_text(arff, {"c2"}, {.skip_lines = 5}).train.rows == 2);
  CHECK_FAILS_WITH(load_text(std::string("ARROW1\0\0", 8)), "Arrow or Feather");
  CHECK(load_text("ARROW1,y\n1,0\n2,1\n").train.rows == 2);
  CHECK(load_text("1 | a | 12:30\n0 | b | 13:30\n", {"c1"}).train.rows == 2);
}

TEST_CASE("Parquet gives the same data as CSV") {
  const std::string path = WEFT_TEST_FILES "/sample.parquet";
  const std::string error = error_of([&] { load_source({{path}}); });
  if (error.find("Build Weft with Apache Arrow") != std::string::npos)
    return skip_without("parquet", error);
  const TrainingData csv = load_text(
      "user_id,name,size,share,tags,when,y\n"
      "9007199254740993,zoé,1.5,0.1,a|b,2024-01-31 06:00,true\n"
      "9007199254740992,bob,,0.2,,2024-02-01 07:30,false\n"
      "7,,-20,0.3,b,2024-03-05 23:00,false\n"
      "7,zoé,4000,0.1,c|a,,true\n");
  CHECK(same_data(load_source({{path}}), csv));
  const std::string bytes = read_file(path);
  CHECK(same_data(load_text(gzipped(bytes)), csv));
  CHECK_FAILS_WITH(load_text(bytes.substr(0, bytes.size() / 2)), "cannot be read as Parquet");
}

TEST_CASE("Parquet's times are local and in seconds, but as stored for a schema of version 1") {
  const std::string path = WEFT_TEST_FILES "/times.parquet";
  const std::string error = error_of([&] { load_source({{path}}); });
  if (error.find("Build Weft with Apache Arrow") != std::string::npos)
    return skip_without("parquet", error);
  Schema::State state = load_source({{path}}).schema.state();
  const auto first_cell = [&](const std::string& column) {
    return encode_text(read_file(path), make_schema(state), {false, {column}}).kept.at(0);
  };
  CHECK(first_cell("when").ends_with("15:00:00+09:00"));
  state.rules = ReadingRules::schema2;
  CHECK(first_cell("when").ends_with("15:00:00"));
  CHECK(first_cell("wait") == "1.5");
  state.rules = ReadingRules::schema1;
  CHECK_CONTAINS(first_cell("when"), "06:00");
  CHECK(first_cell("wait") == "1500");
}

}  // namespace weft::test
