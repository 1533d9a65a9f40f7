#include "weft/tests/fuzz/fuzz.h"

namespace weft::fuzz {

/// Delimited text, from its encoding and layout to encoded rows. The length picks the options.
void read_text(std::string_view bytes) {
  const ColumnOptions choices[] = {
      {.target = "y"},
      {.target = "c1"},
      {.target = "y", .task = Task::regression, .weight = "n", .dates = {"d"}},
      {.target = "y",
       .multi_valued = {"t"},
       .min_count = {"2"},
       .cross = {"a*n"},
       .share = {"a+t"}},
      {.target = "y", .hash_buckets = {"5"}}};
  load_and_encode(Input(std::string(bytes), {}), choices[bytes.size() % std::size(choices)]);
}

}  // namespace weft::fuzz

WEFT_FUZZ_TARGET(weft::fuzz::read_text)
