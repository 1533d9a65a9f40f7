#include "weft/tests/backends.h"

namespace weft::test {

TEST_CASE("views share their elements and stay inside them") {
  const auto device = open_device("cpu");
  const Tensor x = zeros(*device, 4, 5);
  const Tensor block = x.slice_rows(1, 2).slice_columns(2, 3);
  CHECK(block.host_data() == x.host_data() + 7);
  CHECK(block.stride() == 5);
  CHECK(!block.contiguous());
  CHECK(x.view(18, 1, 2).offset() == 18);

  CHECK_FAILS_WITH(x.slice_rows(3, 2), "2 rows from row 3 leave 4x5");
  CHECK_FAILS_WITH(x.slice_columns(1, ~u64{0}), "leave 4x5");
  CHECK_FAILS_WITH(x.view(18, 1, 3), "from element 18");
  CHECK_FAILS_WITH(block.view(0, 1, 1), "needs contiguous rows");
  CHECK_FAILS_WITH(download(*device, block), "needs contiguous rows");
  CHECK_FAILS_WITH(Tensor(device->allocate(40), 1, 2, 5, 5), "leaves a buffer of 10 elements");
}

TEST_CASE("sizes that wrap are refused, and empty tensors work") {
  const auto device = open_device("cpu");
  CHECK_FAILS_WITH(make_tensor(*device, u64{1} << 32, u64{1} << 32), "does not fit in 64 bits");
  CHECK_FAILS_WITH(make_tensor(*device, u64{1} << 31, u64{1} << 31), "does not fit in 64 bits");
  CHECK(download(*device, zeros(*device, 0, 5)).empty());
}

}  // namespace weft::test
