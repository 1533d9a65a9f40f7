#pragma once

#include "weft/serve/http.h"
#include "weft/serve/servable.h"

// The Open Inference Protocol's bodies, with its extension for binary tensors.
namespace weft::serve {

/// What a request asks of its response.
struct TensorReply {
  struct Wanted {
    u64 output = 0;
    bool is_binary = false;
  };

  std::string id;
  std::vector<Wanted> outputs;
};

Call read_tensors(const Servable& model, const Request& request, u64 most_rows, TensorReply& reply);
Response write_tensors(const Servable& model, const std::string& name, const Call& call,
                       const TensorReply& reply);
std::string model_metadata(const Servable& model, const std::string& name);

}  // namespace weft::serve
