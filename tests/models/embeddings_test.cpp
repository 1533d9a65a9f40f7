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

}  // namespace weft::test
