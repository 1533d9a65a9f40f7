#pragma once

#include <string>
#include <vector>

#include "weft/data/read/records.h"
#include "weft/data/read/rows.h"

namespace weft {

/// How a delimited text file is laid out.
struct Dialect {
  std::string separator;
  std::vector<std::string> header;  ///< Empty if there is none.
  u32 width = 0;
  u32 spare_cells = 0;                  ///< Rows may have so many empty cells beyond `width`.
  bool header_has_spare_cells = false;  ///< Then they need not be empty.
  u64 first_data_line = 1;
  Notes notes;
};

/// Works out from the first lines whatever `options` leaves open.
Dialect detect_dialect(const RecordText& head, const std::string& file_name,
                       const ReadOptions& options, const Expectation& expected);

}  // namespace weft
