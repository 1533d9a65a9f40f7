#include "weft/tests/fuzz/fuzz.h"

namespace weft::fuzz {

/// The JSON, a line break, then the vocabulary. A schema that is accepted must be safe to use.
void read_schema(std::string_view bytes) {
  const auto [json, vocabulary] = cut_at(bytes, '\n');
  const Schema schema = Schema::from_stored(json, vocabulary);
  schema.describe();
  encode_with(Input("user,item,size,tags,when,w,y\nu1,i3,5.5,t1|t2,2024-02-03,1,a\n,,,,,2,b\n", {}),
              schema);
}

}  // namespace weft::fuzz

WEFT_FUZZ_TARGET(weft::fuzz::read_schema)
