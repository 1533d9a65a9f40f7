#pragma once

#include "weft/models/explain.h"

namespace weft {

/// importance() on all of these rows.
Importances importance_on(const Model& model, const Dataset& rows,
                          const ImportanceOptions& options);

}  // namespace weft
