#include "weft/tests/fuzz/fuzz.h"

namespace weft::fuzz {

void read_json_rows(std::string_view bytes) {
  load_and_encode(Input(std::string(bytes), {.format = "jsonl"}), {.target = "y"});
}

}  // namespace weft::fuzz

WEFT_FUZZ_TARGET(weft::fuzz::read_json_rows)
