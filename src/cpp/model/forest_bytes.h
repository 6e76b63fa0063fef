// A forest as bytes: the binary part of a model file. docs/model_file.md gives the layout.
#pragma once

#include <string>
#include <string_view>

#include "model/forest.h"

namespace pyboost {

std::string to_bytes(const Forest& forest);

// Throws std::invalid_argument unless the bytes are a sound forest. Whatever they claim, it needs
// memory only in proportion to their length.
Forest forest_from_bytes(std::string_view bytes);

}  // namespace pyboost
