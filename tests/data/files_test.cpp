#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "weft/support/atomic_file.h"
#include "weft/support/byte_stream.h"
#include "weft/support/command_files.h"
#include "weft/tests/data/loading.h"

namespace weft::test {
namespace {

auto files_in(const TempDir& dir) {
  return std::distance(std::filesystem::directory_iterator(dir.path()), {});
}

}  // namespace

TEST_CASE("an atomic file replaces the old one only on commit") {
  const TempDir dir;
  const std::string path = dir.write("model", "old");
  REQUIRE(::chmod(path.c_str(), 0600) == 0);
  AtomicFile(path).write("abandoned", 9);
  AtomicFile file(path);
  file.write("abc", 3);
  file.write_at(1, "X", 1);
  file.write("d", 1);
  CHECK(read_file(path) == "old");
  file.commit();
  CHECK(read_file(path) == "aXcd");
  CHECK(files_in(dir) == 1);
  CHECK(std::filesystem::status(path).permissions() == std::filesystem::perms(0600));
}

TEST_CASE("a write that the system refuses leaves the old file whole") {
  const TempDir dir;
  const std::string path = dir.write("model", "old");
  rlimit before{};
  REQUIRE(::getrlimit(RLIMIT_FSIZE, &before) == 0);
  const rlimit tiny{4, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &tiny);
  const std::string error = error_of([&] { AtomicFile(path).write("too long", 8); });
  ::setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  CHECK_CONTAINS(error, "cannot write '" + path + "': File too large");
  CHECK(read_file(path) == "old");
  CHECK(files_in(dir) == 1);
}

TEST_CASE("an atomic file is written through a link") {
  const TempDir dir;
  const std::string target = dir.write("target", "old");
  std::filesystem::create_symlink("target", dir.path("link"));
  AtomicFile file(dir.path("link"));
  file.write("new", 3);
  file.commit();
  CHECK(read_file(target) == "new");
  CHECK(std::filesystem::is_symlink(dir.path("link")));
}

TEST_CASE("an output that cannot be written is refused early") {
  const TempDir dir;
  const std::string input = dir.write("in.csv", "x");
  std::filesystem::create_hard_link(input, dir.path("alias"));
  CHECK_FAILS_WITH(CommandFiles().reads({input}).writes("it", dir.path("alias")).check(),
                   "would overwrite the input");
  CHECK_FAILS_WITH(check_writable(dir.path("no/model")), "No such file or directory");
  CHECK_FAILS_WITH(check_writable(dir.path()), "it is a directory");
  CHECK_FAILS_WITH(check_writable(""), "is empty");
  CHECK_FAILS_WITH(CommandFiles().reads({dir.path()}).writes("it", input).check(), "are all input");
  CommandFiles().reads({input, dir.path()}).writes("it", dir.path("_model")).check();
  CHECK(files_in(dir) == 2);
}

TEST_CASE("compressed streams are read whole, or refused") {
  const TempDir dir;
  const std::string text = make_csv("n", 50000, [](u64 row) { return std::to_string(mix64(row)); });
  for (const std::string& packed : {gzipped(text), zstd_packed(text), packed_with("bzip2", text)}) {
    CHECK((open_bytes(dir.write("a", packed + packed))->read_all() == text + text));
    for (const size_t size : {size_t{16}, packed.size() / 2, packed.size() - 1}) {
      CHECK_FAILS_WITH(open_bytes(dir.write("a", packed.substr(0, size)))->read_all(), "damaged");
    }
  }
  std::string altered = gzipped(text);
  CHECK_FAILS_WITH(open_bytes(dir.write("a", altered + "junk at the end"))->read_all(), "damaged");
  altered[altered.size() - 6] ^= 1;
  CHECK_FAILS_WITH(open_bytes(dir.write("a", altered))->read_all(), "incorrect data check");
  CHECK_FAILS_WITH(open_bytes(dir.path("none")), "No such file");
}

}  // namespace weft::test
