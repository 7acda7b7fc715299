#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trainsitter {

// Turns {'loss': [2.3, 1.9], 'val_loss': [2.4, 2.0]}, as Keras's history is printed or saved, into one record for each
// place in the lists. Empty unless one of them is of a loss.
std::vector<std::string> rows_of_columns(std::string_view text);

}  // namespace trainsitter
