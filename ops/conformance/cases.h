#pragma once

#include <functional>

#include "weft/ops/conformance/trial.h"

namespace weft::conformance {

struct Case {
  std::string name;
  std::function<void(Trial&)> run;
};
using Cases = std::vector<Case>;

void add_dense_cases(Cases& cases);
void add_halves_cases(Cases& cases);
void add_elementwise_cases(Cases& cases);
void add_interaction_cases(Cases& cases);
void add_image_cases(Cases& cases);
void add_loss_cases(Cases& cases);
void add_optimizer_cases(Cases& cases);
void add_embedding_cases(Cases& cases);
void add_ranking_cases(Cases& cases);
void add_sequence_cases(Cases& cases);

}  // namespace weft::conformance
