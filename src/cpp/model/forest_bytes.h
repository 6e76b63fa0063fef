// A forest as bytes: the binary part of a model file. docs/serving.md gives the layout.
#pragma once

#include <string>
#include <string_view>

#include "model/forest.h"

namespace pyboost {

// Returns the number of bytes. With a null `out`, it only counts them.
size_t write_bytes(const Forest& forest, char* out);

// Throws std::invalid_argument unless the bytes are a sound forest. Whatever they claim, it needs
// memory only in proportion to their length.
Forest forest_from_bytes(std::string_view bytes);

}  // namespace pyboost
