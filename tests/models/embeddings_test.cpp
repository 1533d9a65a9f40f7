#include "weft/models/embeddings.h"

#include "weft/tests/models/runs.h"

namespace weft::test {

TEST_CASE("vectors go out and come back in each format, and frozen ones stay") {
  const Shop shop;
  const Vectors users = embeddings_of(shop.train(), "user");
  REQUIRE(users.ids.size() == 40);
  for (const std::string name : {"users.tsv", "users.npy", "users.txt"}) {
    INFO(name);
    const std::string path = shop.folder.path(name);
    write_vectors(path, vector_format_of(path), users);
    CHECK(read_vectors(path).ids == users.ids);
    CHECK((read_vectors(path).values == users.values));

    const std::string start = fmt::format(R"("init-embeddings": {{"user": "{}"}})", path);
    const Model frozen = shop.train("{" + start + R"(, "freeze": "user", "optimizer": "adamw"})");
    CHECK((embeddings_of(frozen, "user").values == users.values));
    CHECK((embeddings_of(shop.train("{" + start + "}"), "user").values != users.values));
  }
}

TEST_CASE("a ragged vector file names its line") {
  const TempDir folder;
  CHECK_FAILS_WITH(read_vectors(folder.write("v.txt", "2 2\na 1 2\nb 1\n")), "line 3");
}

TEST_CASE("neighbours come by cosine, without the id itself") {
  const Vectors vectors{{"a", "far", "opposite", "near"}, 2, {1, 0, 0, 1, -1, 0, 30, 40}};
  const std::vector<Neighbor> nearest = nearest_neighbors(vectors, "a", 2);
  REQUIRE(nearest.size() == 2);
  CHECK(nearest[0].id == "near");
  CHECK(nearest[0].similarity == doctest::Approx(0.6));
  CHECK(nearest[1].id == "far");
  CHECK_FAILS_WITH(nearest_neighbors(vectors, "b", 2), "'b'");
}

TEST_CASE("the vectors of buckets and of missing values come back in their own rows") {
  Shop shop;
  shop.source.paths = {shop.folder.write(
      "gaps.csv", shop_rows(600) +
                      ",,t1,,yes,small,1\n,,t1,,no,small,1\n<missing>,,t1,,no,small,1\n"
                      ",,t1,,no,small,1\n<missing>,i1,t1,,no,small,1\n")};
  const std::string common = R"("min-count": 1, "validation": 0, "hash-buckets": "tags=7")";
  const Model first = shop.train("{" + common + "}");
  CHECK(embeddings_of(first, "tags").ids.at(2) == "<bucket:3/7>");
  for (const std::string column : {"user", "item", "tags", "price"}) {
    INFO(column);
    const Vectors vectors = embeddings_of(first, column);
    CHECK(std::ranges::count(vectors.ids, "<missing>") == (column == "tags" ? 0 : 1));
    for (const std::string name : {"v.txt", "v.npy"}) {
      const std::string path = shop.folder.path(name);
      write_vectors(path, vector_format_of(path), vectors);
      const Model second = shop.train(
          fmt::format(R"({{{0}, "seed": 1, "freeze": "{1}", "init-embeddings": "{1}={2}"}})",
                      common, column, path));
      CHECK((embeddings_of(second, column).values == vectors.values));
    }
  }
}

TEST_CASE("an id of a hashed column stands for the bucket that its rows are encoded to") {
  const Shop shop;
  const auto start_from = [&](const std::string& text, int buckets) {
    return shop.train(fmt::format(
        R"({{"hash-buckets": "user={}", "freeze": "user", "init-embeddings": "user={}"}})", buckets,
        shop.folder.write("v.txt", text)));
  };
  const Model model = start_from("2 8 9\n", 50);
  u32 row = 0;
  encode_chunks({.paths = {shop.folder.write("one.csv", "user,item,tags,price\n2,i1,t1,3\n")}},
                model.schema(), {}, model.device().threads(),
                [&](const EncodedChunk& chunk) { row = chunk.data.ids[0]; });
  REQUIRE(row != 2);
  const Vectors vectors = embeddings_of(model, "user");
  CHECK(vectors.values.at(2 * (u64{row} - 1)) == 8);
  CHECK(nearest_neighbors(vectors, "2", 1)[0].similarity ==
        nearest_neighbors(vectors, vectors.ids[row - 1], 1)[0].similarity);

  CHECK_FAILS_WITH(start_from("<bucket:1/3> 1 2\n", 4), "--hash-buckets 3");
  // As the first release exported three buckets.
  CHECK(embeddings_of(start_from("3 2\n1 1 2\n2 3 4\n3 5 6\n", 3), "user").values ==
        std::vector<float>{1, 2, 3, 4, 5, 6});
}

}  // namespace weft::test
