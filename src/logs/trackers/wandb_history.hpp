#pragma once

#include "logs/trackers/tracker_rows.hpp"

namespace trainsitter {

// The numbers of one HistoryRecord. Nested keys become "train/loss"; images, histograms and tables are left out.
TrackerRow decode_wandb_history(std::string_view record);

}  // namespace trainsitter
