#include "gpu/reading_service.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "gpu/backend.hpp"
#include "model/gpu_json.hpp"

namespace trainsitter {
namespace {

std::unique_ptr<GpuBackend> open_backend() {
  // A processor's built-in Radeon must not stand in for an NVIDIA card whose driver is broken.
  auto nvidia = open_nvidia();
  if (nvidia && (!nvidia->outline().gpus.empty() || nvidia->outline().trouble)) return nvidia;
  return open_amd();
}

void name_processes(std::vector<Gpu>& gpus) {
  for (Gpu& gpu : gpus) {
    if (!gpu.processes) continue;
    for (GpuProcess& process : *gpu.processes) {
      if (const auto status = process_status(process.pid)) process.name = status->name;
      process.is_mps_server = process.name.value_or("").starts_with("nvidia-cuda-mps");
    }
  }
}

// Without persistence, the first samples show the work of starting the driver.
bool may_show_own_start(const Gpu& gpu) {
  constexpr std::uint64_t least_context_bytes = 100 << 20;
  return gpu.persistence != true && gpu.utilization_percent > 10 && !gpu.has_compute_processes() &&
         gpu.memory_used_bytes && *gpu.memory_used_bytes < least_context_bytes;
}

// A thread for each board, so that one which never answers does not hide the others.
class BoardReaders {
 public:
  BoardReaders() : backend_{open_backend()}, outline_{backend_->outline()} {
    for (const Gpu& gpu : std::exchange(outline_.gpus, {}))
      std::thread{&BoardReaders::work, this, &boards_.emplace_back(std::vector{gpu})}.detach();
  }

  GpuSurvey survey(ReadingDepth depth, const Json& only) {
    std::unique_lock lock{mutex_};
    std::vector<const Board*> asked;
    for (Board& board : boards_) {
      const bool is_wanted = !only.is_array() || std::count(only.begin(), only.end(), board.gpus[0].index) > 0;
      if (!is_wanted || board.asked != ReadingDepth::none) continue;
      board.asked = depth;
      board.wake.notify_one();
      asked.push_back(&board);
    }
    // A driver may start and serve the boards one after another, so each answer renews the wait.
    for (std::size_t opened = opened_; !asked.empty(); opened = opened_) {
      const auto some_answered = [&] {
        return std::erase_if(asked, [](const Board* board) { return board->asked == ReadingDepth::none; }) > 0 ||
               opened_ > opened;
      };
      const std::chrono::seconds patience{opened_ == 0 ? 55 : (opened_ < boards_.size() ? 8 : 4)};
      if (!answered_.wait_for(lock, patience, some_answered)) break;
    }

    GpuSurvey survey = outline_;
    for (Board& board : boards_) {
      for (Gpu& gpu : board.gpus) {
        survey.gpus.push_back(board.asked == ReadingDepth::none ? gpu : gpu.without_readings());
        if (gpu.xids) gpu.xids->clear();
      }
    }
    return survey;
  }

 private:
  struct Board {
    std::vector<Gpu> gpus;
    ReadingDepth asked = ReadingDepth::none;
    std::condition_variable wake;
  };

  void work(Board* board) {
    std::unique_lock lock{mutex_};
    for (bool is_first = true;; is_first = false) {
      board->wake.wait(lock, [&] { return board->asked != ReadingDepth::none; });
      // So that it has a name even if the rest hangs.
      if (is_first) {
        read(*board, ReadingDepth::identity, lock);
        ++opened_;
        answered_.notify_one();
      }
      read(*board, board->asked, lock);
      for (int look = 0; is_first && look < 8 && may_show_own_start(board->gpus[0]); ++look) {
        board->wake.wait_for(lock, std::chrono::milliseconds{250});
        read(*board, board->asked, lock);
      }
      board->asked = ReadingDepth::none;
      answered_.notify_one();
    }
  }

  void read(Board& board, ReadingDepth depth, std::unique_lock<std::mutex>& lock) {
    std::vector<Gpu> gpus = board.gpus;
    lock.unlock();
    backend_->read(gpus, depth);
    name_processes(gpus);
    lock.lock();
    // Those of an answer that came too late have not been told yet.
    for (Gpu& gpu : gpus) {
      const auto before = std::ranges::find(board.gpus, gpu.slice, &Gpu::slice);
      if (gpu.xids && before != board.gpus.end() && before->xids)
        gpu.xids->insert(gpu.xids->begin(), before->xids->begin(), before->xids->end());
    }
    board.gpus = std::move(gpus);
  }

  std::unique_ptr<GpuBackend> backend_;
  GpuSurvey outline_;
  std::mutex mutex_;
  std::condition_variable answered_;
  std::deque<Board> boards_;
  std::size_t opened_ = 0;
};

}  // namespace

void serve_readings(JsonLink& link) {
  BoardReaders readers;
  while (const auto request = link.receive(std::nullopt)) {
    const auto depth = static_cast<ReadingDepth>(member_as<int>(*request, "depth").value_or(0));
    link.send(survey_json(readers.survey(depth, member(*request, "boards"))));
  }
  // The threads still use `readers`.
  std::_Exit(0);
}

}  // namespace trainsitter
