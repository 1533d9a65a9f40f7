#pragma once

#include <string_view>

#include "weft/runtime/backend.h"
#include "weft/runtime/communicator.h"

namespace weft {

/// Loads libweft-NAME.so for the life of the process, or throws an Error that says why it cannot:
/// bad_input where the file itself is at fault, else unavailable.
/// Looks in WEFT_PLUGIN_PATH, then relative to the binary that holds this code.
Backend& load_plugin(std::string_view name);
/// The same for libweft-mpi.so, which also joins the job.
Communicator& load_mpi_plugin();
/// The address of one function of libweft-NAME.so.
void* plugin_entry(std::string_view name, const char* entry_name);

}  // namespace weft
