// Every rank of `mpirun -n 2` runs this, with only PMIX_RANK to tell it that it is one.
#include "weft/models/distributed/communicator.h"
#include "weft/tests/backends.h"

namespace weft::test {

TEST_CASE("a rank joins with no size given, and long messages arrive whole and in order") {
  REQUIRE(std::getenv("PMIX_RANK") != nullptr);
  const ScopedVariable no_size("OMPI_COMM_WORLD_SIZE", nullptr);
  Communicator* const job = join_job();
  REQUIRE(job != nullptr);
  CHECK(job->size() == 2);

  constexpr u64 kPiece = u64{32} << 20;
  std::vector<u64> sizes{0, kPiece - 1, kPiece, 3, 2 * kPiece + 5};
  if (std::getenv("WEFT_TEST_HUGE_TABLE") != nullptr) sizes.push_back((u64{1} << 31) + 9);
  for (const u64 size : sizes) {
    std::string bytes(size, 'x');
    for (u64 i = 0; i < size; i += 4099) bytes[i] = static_cast<char>(i % 251);
    if (job->rank() == 1) {
      job->send_message(0, bytes);
    } else {
      const bool same = receive_message(*job).bytes == bytes;
      CHECK_MESSAGE(same, size << " bytes");
    }
  }
  job->finish();
}

TEST_CASE("a launched process that cannot load MPI does not train alone in silence") {
  const TempDir folder;
  folder.write("libweft-mpi.so", "not a library");
  const ScopedVariable path("WEFT_PLUGIN_PATH", folder.path().c_str());
  const ScopedVariable no_size("OMPI_COMM_WORLD_SIZE", nullptr);
  const ScopedVariable second("PMIX_RANK", "1");
  CHECK_FAILS_WITH(join_job(), "one of several ranks, but MPI is not available");
}

}  // namespace weft::test
