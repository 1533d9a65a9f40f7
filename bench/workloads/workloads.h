#pragma once

#include <array>
#include <string>
#include <vector>

#include "weft/bench/case.h"
#include "weft/bench/workloads/generator.h"
#include "weft/models/architectures.h"
#include "weft/models/trainer.h"

namespace weft::bench {

constexpr const char* kTwoTowers = "two-tower";

/// A network to train, and what to train it on.
struct Workload {
  std::string name;
  Architecture architecture;
  TrainerSettings settings;
  /// Only the lookup and the update of the tables run, against a fixed gradient.
  bool tables_only = false;
  DataRecipe recipe;  ///< Only its image counts if `data` has rows.
  InputShape input;
  Dataset data;
  Dataset test;             ///< Scored once training has been timed.
  u64 negatives = 2048;     ///< Of two towers.
  double target_loss = 0;   ///< The validation loss that time to quality goes to.
  u64 training_epochs = 0;  ///< Of all the networks of the model that it is like,
  u64 training_rows = 0;    ///< and the rows in each.

  /// Of two towers' users and items. One without `like` stands for none.
  std::array<DataRecipe, 2> side_features;

  /// Two towers, on a log in which each row is a user and its one bag is their items.
  bool ranks() const { return architecture.name == kTwoTowers; }
  Network network() const;
};

std::vector<std::string> workload_names();

/// A built-in workload at its own sizes. Its rows are not generated yet.
Workload built_in_workload(const std::string& name);

/// `cnn` on the IDX files in a folder.
Workload image_workload(const std::string& folder);

/// Applies what `spec` sets to `workload`, and fills in from `workload` what `spec` leaves open.
void reconcile(Case& spec, Workload& workload);

/// Keeps generated rows for later rounds, as far as memory allows.
class RowCache {
 public:
  /// The workload as `spec` has it, with its rows.
  Workload prepare(Workload workload, Case spec, Threads& threads);

 private:
  std::vector<std::pair<DataRecipe, Dataset>> kept_;
};

}  // namespace weft::bench
