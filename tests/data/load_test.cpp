#include "weft/data/encode/encoder.h"
#include "weft/data/encode/id_usage.h"
#include "weft/data/infer/decide_schema.h"
#include "weft/data/infer/typed_table.h"
#include "weft/tests/data/loading.h"

namespace weft::test {
namespace {

/// A column of every kind.
std::string mixed_rows(u64 rows) {
  return make_csv("user,item,size,tags,when,w,y", rows, [rows](u64 row) {
    const u64 bits = mix64(row);
    return fmt::format("u{},i{},{},t{}|t{},2024-{:02}-{:02},{},{}", bits % (rows / 3), bits % 11,
                       row % 9 == 0 ? "" : fmt::format("{}.5", bits % 1000), bits % 5, bits % 7,
                       1 + bits % 3, 1 + bits % 4, 1 + row % 2, Texts{"a", "b", "c"}[row % 3]);
  });
}

const ColumnOptions& mixed_options() {
  static const ColumnOptions options{
      .target = "y", .weight = "w", .hash_buckets = {"item=8"}, .cross = {"item*size"}};
  return options;
}

}  // namespace

TEST_CASE("a split has the size asked for, even on tiny files") {
  const auto held_out = [](u64 rows, double fraction) {
    const RowSplit split = split_rows(rows, fraction, 1);
    return std::count(split.begin(), split.end(), true);
  };
  CHECK(held_out(1000, 0.1) == 100);
  CHECK(held_out(1000, 0) == 0);
  CHECK(held_out(2, 0.01) == 1);
  CHECK(held_out(2, 0.99) == 1);
  CHECK(held_out(1, 0.5) == 0);
  CHECK((split_rows(1000, 0.1, 1) != split_rows(1000, 0.1, 2)));
  CHECK_FAILS_WITH(split_rows(10, 1, 0), "--validation");

  const TempDir dir;
  const TrainingData data =
      load_training_data({{dir.write("a", "a,b,y\np,1,1\nq,2,0\n")}}, {{"y"}, 0.1}, two_threads());
  CHECK(data.train.rows == 1);
  CHECK(data.validation.rows == 1);
}

TEST_CASE("held-out rows are encoded as a validation file of them would be") {
  constexpr u64 kRows = 300;
  const Texts lines = split_text(mixed_rows(kRows), "\n");
  const RowSplit split = split_rows(kRows, 0.3, 5);
  std::array<std::string, 2> parts = {lines[0] + "\n", lines[0] + "\n"};
  for (u64 row = 0; row < kRows; ++row) parts[split[row]] += lines[row + 1] + "\n";

  const TempDir dir;
  const TrainingData by_fraction = load_training_data({{dir.write("all", mixed_rows(kRows))}},
                                                      {mixed_options(), 0.3, {}, 5}, two_threads());
  CHECK(by_fraction.validation.rows == 90);
  CHECK(same_data(by_fraction,
                  load_training_data({{dir.write("train", parts[0])}},
                                     {mixed_options(), 0, Source{{dir.write("held", parts[1])}}},
                                     two_threads())));
}

TEST_CASE("rows read once can be split again") {
  const TempDir dir;
  const Source source{{dir.write("a", mixed_rows(300))}};
  const auto make_store = [] { return std::make_shared<PageStore>(); };
  TypedTable table = read_typed_table(Input(source), {mixed_options()}, two_threads());
  for (const u64 seed : {1, 2}) {
    const RowSplit split = split_rows(table.raw.rows, 0.2, seed);
    const Schema schema =
        decide_schema(table.raw, gather_statistics(table.raw, split, two_threads()), table.roles,
                      two_threads(), table.notes);
    const auto parts = Encoder(schema, table.raw).encode(split, make_store(), false, two_threads());
    Schema::State measured = schema.state();
    measure_id_usage(measured, parts[0]);
    CHECK(same_data({make_schema(measured), parts[0], parts[1]},
                    load_training_data(source, {mixed_options(), 0.2, {}, seed}, two_threads())));
  }
}

TEST_CASE("the data is the same on any number of threads, on disk, and streamed") {
  const TempDir dir;
  const std::string text = mixed_rows(40000);
  const Source source{{dir.write("a", text)}};
  const TrainingData data = load_source(source, mixed_options());
  for (const u32 count : {1, 5})
    CHECK(same_data(data, load_training_data(source, {mixed_options()}, *make_threads(count))));

  const TrainingData spilled = load_training_data(
      source, {.columns = mixed_options(), .memory_budget = 200000}, two_threads());
  CHECK(same_data(data, spilled));
  CHECK_CONTAINS(told(spilled), "in a temporary file");

  const Encoded streamed = encode_text(text, data.schema, {true});
  CHECK(streamed.chunks > 1);
  CHECK((streamed.ids == vector_of(data.train.ids)));
  CHECK((streamed.numbers == vector_of(data.train.numbers)));
  CHECK((streamed.targets == vector_of(data.train.targets)));
}

TEST_CASE("a stream of endless new ids is still encoded rightly") {
  const Schema schema = load_text("a,y\np,1\nq,0\n").schema;
  const std::string padding(1000, 'x');
  const Encoded encoded =
      encode_text(make_csv("a,y", 40000,
                           [&](u64 row) {
                             return row % 2 == 0 ? fmt::format("{}{},0", padding, row)
                                                 : std::string(row < 20000 ? "p,1" : "q,1");
                           }),
                  schema, {true});
  u64 wrong = 0;
  for (u64 row = 0; row < 40000; ++row) {
    wrong += encoded.ids.at(row) != row % 2 * (1 + row / 20000) || encoded.targets[row] != row % 2;
  }
  CHECK(wrong == 0);
}

TEST_CASE("rows from a cache outlast what becomes of its file") {
  const TempDir dir;
  const Source source{{dir.write("a", mixed_rows(3000))}};
  LoadOptions options{mixed_options(), 0.2, {}, 1, dir.path("cache")};
  for (const u64 budget : {0, 1}) {
    options.memory_budget = budget;
    const TrainingData first = load_training_data(source, options, two_threads());
    const TrainingData reused = load_training_data(source, options, two_threads());
    REQUIRE(reused.notes.back().starts_with("reused"));
    std::filesystem::resize_file(*std::filesystem::directory_iterator(dir.path("cache")), 0);
    CHECK(same_data(first, reused));
  }
}

TEST_CASE("a file that changes while it is read is an error") {
  /// Readers go back to their threads for each few chunks.
  struct Meddler : Threads {
    std::function<void()> meddle;
    u32 count() const override { return 1; }
    void run(u64 tasks, FunctionRef<void(u64)> task) override {
      if (meddle) std::exchange(meddle, {})();
      two_threads().run(tasks, task);
    }
  } threads;
  const TempDir dir;
  const std::string text = mixed_rows(300);
  const Source source{{dir.write("a", text)}};
  const LoadOptions options{mixed_options()};
  const Schema schema = load_training_data(source, options, threads).schema;
  threads.meddle = [&] { dir.write("a", mixed_rows(200)); };
  CHECK_FAILS_WITH(load_training_data(source, options, threads),
                   "a' changed while it was being read");
  threads.meddle = [&] { dir.write("a", text); };
  CHECK_FAILS_WITH(encode_chunks(source, schema, {}, threads, [](const EncodedChunk&) {}),
                   "a' changed while it was being read");
}

TEST_CASE("the cache is reused only while the source and the options are unchanged") {
  const TempDir dir;
  const std::string text = mixed_rows(300);
  const Source source{{dir.write("a", text)}};
  LoadOptions options{mixed_options(), 0.2, {}, 1, dir.path("cache")};
  const auto was_reused = [&] {
    const TrainingData data = load_training_data(source, options, two_threads());
    LoadOptions uncached = options;
    uncached.cache_directory.clear();
    CHECK(same_data(data, load_training_data(source, uncached, two_threads())));
    return data.notes.back().starts_with("reused");
  };
  CHECK_FALSE(was_reused());
  CHECK(was_reused());

  const auto written = std::filesystem::last_write_time(source.paths[0]);
  dir.write("a", replaced(text, "t1", "t9"));
  std::filesystem::last_write_time(source.paths[0], written);
  CHECK_FALSE(was_reused());

  const std::string name =
      "cache/" + std::filesystem::directory_iterator(dir.path("cache"))->path().filename().string();
  std::string stored = read_file(dir.path(name));
  for (const size_t place : {size_t{0}, size_t{8}, stored.size() / 2}) {
    stored[place] ^= 1;
    dir.write(name, stored);
    stored[place] ^= 1;
    CHECK_FALSE(was_reused());
  }
  dir.write(name, stored.substr(0, 100));
  CHECK_FALSE(was_reused());
  CHECK(was_reused());

  options.seed = 2;
  CHECK_FALSE(was_reused());
  options.columns.min_count = {"2"};
  CHECK_FALSE(was_reused());
}

TEST_CASE("new rows are matched by name, need no target, and can carry columns through") {
  const Schema schema = load_text("a,n,y\np,1,>50K\nq,3,<=50K\n").schema;
  const Encoded encoded = encode_text("N;note;a\n3;\"x;1\";q\n2;;new\n", schema, {false, {"note"}});
  CHECK(encoded.ids == std::vector<u32>{2, Schema::kReservedRow});
  CHECK(encoded.numbers == std::vector<float>{1, 0});
  CHECK(encoded.kept == Texts{"x;1", ""});
  CHECK((encoded.summary.unseen_ids == decltype(encoded.summary.unseen_ids){{"a", 1}}));
  CHECK(encode_text("q,3\n", schema).ids == std::vector<u32>{2});
  CHECK(encode_text("a,n\n", schema).summary.rows == 0);

  const Encoded scored = encode_text("a,n,y\np,1,>50K.\np,1,\nq,1,<=50k\n", schema, {true});
  CHECK(scored.targets == std::vector<float>{1, 0});
  CHECK(scored.summary.rows_without_target == 1);

  CHECK_FAILS_WITH(encode_text("a,m\np,1\n", schema), "no column 'n', which the model needs");
  CHECK_FAILS_WITH(encode_text("a,n\np,1\n", schema, {true}), "no column 'y'");
  CHECK_FAILS_WITH(encode_text("a,n\np,1\n", schema, {false, {"id"}}), "which --keep names");
  CHECK_FAILS_WITH(encode_text("a,n,y\np,1,rich\n", schema, {true}), "the label 'rich' at");
  CHECK_FAILS_WITH(encode_text("a,n\np,many\n", schema), "should hold numbers");
}

TEST_CASE("new rows that another tool wrote are matched, or else the difference is shown") {
  const Schema schema = load_text("user_id,ok,y\n7,True,1\n8,False,0\n").schema;
  CHECK(encode_text("# User ID,OK\n8,TRUE\n7,false\n", schema).ids == std::vector<u32>{2, 1});
  CHECK(encode_text("User ID,OK\n8,TRUE\n7,false\n", schema).numbers == std::vector<float>{1, -1});
  const std::string floats = make_csv("user_id,ok", 10, [](u64) { return std::string("u7,True"); });
  CHECK_CONTAINS(joined(encode_text(floats, schema).summary.notes),
                 "has unseen ids like 'u7', but training had ids like '8'");
  CHECK_FAILS_WITH(encode_text("a\np\n", load_text("a,A,y\np,q,1\nq,p,0\n").schema),
                   "needs both 'a' and 'A'");
}

TEST_CASE("a schema stored in version 1 still encodes as it did") {
  const Schema schema = Schema::from_stored(read_file(WEFT_TEST_FILES "/schema-v1.json"),
                                            read_file(WEFT_TEST_FILES "/schema-v1.vocabulary"));
  const Encoded encoded =
      encode_text("user,item,size,tags,when\nu1,i3,500.5,t1,2024-02-03\n", schema);
  CHECK(encoded.ids == std::vector<u32>{5, 4, 2, 4, 5, 8, 59});
  CHECK(encoded.numbers == std::vector<float>{0.28F, 1.0F / 11});
}

TEST_CASE("a schema stored in version 2 still reads as its file was read") {
  const Schema schema = Schema::from_stored(read_file(WEFT_TEST_FILES "/schema-v2.json"),
                                            read_file(WEFT_TEST_FILES "/schema-v2.vocabulary"));
  const Encoded encoded =
      encode_text("shop~area~day~level\n\xcc\xe8\xf0~2.000~02/03/2024~5\n", schema);
  CHECK(encoded.ids == encode_text("shop,area,day,level\nМир,2000,2024-02-03,5\n", schema).ids);
  CHECK(encoded.ids.at(0) == 2);
  CHECK(encoded.numbers == std::vector<float>{0, 0, 1});
}

TEST_CASE("a stored schema comes back the same, and a damaged one is refused or usable") {
  const std::string text = mixed_rows(30);
  const TrainingData data = load_text(text, mixed_options());
  const std::string json = data.schema.to_json();
  const std::string vocabulary = data.schema.vocabulary_bytes();
  const Schema restored = Schema::from_stored(json, vocabulary);
  CHECK(restored.to_json() == json);
  CHECK(encode_text(text, restored).ids == vector_of(data.train.ids));
  CHECK(encode_text(text, restored).numbers == vector_of(data.train.numbers));

  CHECK_FAILS_WITH(
      Schema::from_stored(replaced(json, "\"version\":4", "\"version\":5"), vocabulary),
      "format version 5");
  CHECK_FAILS_WITH(Schema::from_stored(json, vocabulary + "x"), "damaged");
  CHECK_FAILS_WITH(Schema::from_stored(json, vocabulary.substr(0, vocabulary.size() - 1)),
                   "damaged");
  CHECK_FAILS_WITH(Schema::from_stored(json.substr(0, 99), vocabulary), "damaged");
  u64 refused = 0;
  for (u64 trial = 0; trial < 400; ++trial) {
    std::string altered = json;
    const size_t place = altered.find_first_of("0123456789", mix64(trial) % json.size());
    if (place != std::string::npos) altered[place] = static_cast<char>('0' + trial % 10);
    refused += error_of([&] {
                 const Schema schema = Schema::from_stored(altered, vocabulary);
                 const std::vector<u32> ids = encode_text(text, schema).ids;
                 auto fields = schema.shape().ids.fields;
                 std::erase_if(fields,
                               [](const IdField& field) { return field.pooling != Pooling::none; });
                 for (size_t i = 0; i < ids.size(); ++i) {
                   REQUIRE(ids[i] < schema.shape().ids.table_rows[fields[i % fields.size()].table]);
                 }
               }) != "(no error)";
  }
  CHECK(refused > 0);
  CHECK(refused < 400);
}

}  // namespace weft::test
