#pragma once

#include "weft/cli/command_line.h"

// main.cpp lists these in the order that help shows them.
namespace weft::cli {

Command train_command();
Command sweep_command();
Command predict_command();
Command recommend_command();
Command eval_command();
Command importance_command();
Command info_command();
Command embeddings_command();
Command neighbors_command();
Command edit_command();
Command quantize_command();
Command export_command();
Command serve_command();
Command bench_command();
Command compare_command();
Command cost_command();
Command report_command();
Command devices_command();
Command selftest_command();

}  // namespace weft::cli
