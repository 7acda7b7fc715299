#include <gmock/gmock.h>

#include <random>

#include "judge/hang/hang.hpp"
#include "support/pretend_run.hpp"

// Random nights, played to the hang detector and the policy, and checked against the table in the manual.
namespace trainsitter {
namespace {

enum class Turn : std::uint8_t { silence, named_pause, work, hang, deadlock, crash, leak, nan, rise, count };

struct Twist {
  Turn turn;
  double seconds;  // Of a pause.
  int times;       // That it comes, when its step is taken again.
};

struct Tally {
  int finished = 0, hangs_ended = 0, hangs_spared = 0, pauses_sat_through = 0, pauses_stopped = 0, rollbacks = 0;
};

class Night {
 public:
  Night(unsigned seed, Tally& tally) : random_{seed}, tally_{tally} {
    for (int left = between(0, 7); left > 0; --left) {
      plot_[between(1, total - 100)] = {static_cast<Turn>(between(0, static_cast<int>(Turn::count) - 1)),
                                        20 * std::exp(between(0, 600) / 100.0), between(0, 3) == 0 ? 1000 : 1};
    }
    if (between(0, 3) == 0) job_.options.recovery.restart_on = {Cause::host_oom, Cause::non_finite};
  }

  void play() {
    for (std::int64_t step = 0; !job_.outcome && !is_stuck_ && !testing::Test::HasFailure();) {
      ASSERT_LT(job_.job.attempt, 40) << "it restarts for ever";
      const int attempt = job_.job.attempt;
      const auto next = plot_.upper_bound(step);
      train(step, next == plot_.end() ? total : next->first);
      step = job_.run.training.last->position.index;
      if (next == plot_.end()) return finish();
      if (next->second.times-- > 0) meet(next->second, step);
      if (job_.job.attempt > attempt) step = job_.resume_step();
    }
  }

 private:
  static constexpr int total = 20000;

  int between(int least, int most) { return std::uniform_int_distribution{least, most}(random_); }
  Seconds since(Time time) const { return job_.run.time - time; }

  void tick(double seconds, const Quiet& quiet = {}) {
    if (between(0, 150) == 0) job_.replace_watcher();
    if (between(0, 100) == 0) hold_until_ = job_.run.time + Seconds{between(60, 3600)};
    job_.run.time += Seconds{seconds};
    job_.run.requests.holds = job_.run.time < hold_until_;
    job_.judgement.hang = detector_.judge(job_.run, quiet, "");
    std::erase_if(job_.judgement.findings, [](const Finding& one) { return one.kind == FindingKind::hang; });
    if (job_.judgement.hang) job_.find(FindingKind::hang, 0);
    const bool was_running = !job_.job.end && !job_.stopped;
    const int attempt = job_.job.attempt;
    job_.tick(0);
    if (job_.run.requests.holds) {
      EXPECT_FALSE((was_running && job_.stopped) || job_.job.attempt > attempt) << "on hold";
    }
  }

  void train(std::int64_t from, std::int64_t to) {
    job_.log(from + 1);
    if (const std::int64_t saved = to / stride_ * stride_; saved > from) {
      job_.run.time += Seconds{saved - from};
      job_.log(saved);
      job_.save(from = saved);
    }
    job_.run.time += Seconds{to - from};
    job_.log(to);
    tick(0);
    EXPECT_FALSE(job_.stopped) << "a job was stopped as it stepped";
  }

  void die(std::optional<Cause> cause) {
    const int attempt = job_.job.attempt;
    const bool had_checkpoint = !job_.checkpoints().empty();
    const Time readable = job_.run.time + Seconds{between(0, 5) == 0 ? between(1, 900) : 0};
    job_.job.end = {
        .exit = JobExit{1}, .failure = cause.transform(failure_of), .stopped_by_us = job_.stopped.has_value()};
    const bool rolls_back = job_.run.training.loss_stays_broken || job_.run.training.rise_lasts;
    for (const Time died = job_.run.time; job_.job.attempt == attempt && !job_.outcome;) {
      ASSERT_LT(job_.run.time - std::max(died, hold_until_), Seconds{1000}) << "it is neither restarted nor given up";
      job_.unreadable = job_.run.time < readable ? std::optional{"stale"} : std::nullopt;
      tick(job_.run.time < hold_until_ ? 300 : 30);
    }
    if (!job_.outcome && had_checkpoint && !rolls_back) {
      EXPECT_GT(job_.resume_step(), 0) << "it starts from nothing";
    }
  }

  double allowed_by_table(Turn turn, std::int64_t step) {
    if (turn == Turn::deadlock) return stops_at_[step] > 0 ? 180 : 45;
    const Time saved = job_.checkpoints().empty() ? Time{} : job_.checkpoints().back().written;
    const double unsaved = std::min(3600.0, since(std::max(saved, job_.run.attempt_began)).count());
    const double allowed =
        std::max({turn == Turn::named_pause ? 1800.0 : 600.0, 3 * job_.run.training.longest_pause.count(), unsaved});
    return stops_at_[step] > 0 ? 4 * allowed : allowed;
  }

  void stall(const Twist& what, std::int64_t step) {
    const bool is_real = what.turn == Turn::hang || what.turn == Turn::deadlock;
    const double allowed = allowed_by_table(what.turn, step);
    const Time began = job_.run.time;
    // A stall close to an earlier one may count as the same.
    const bool is_near_another = std::ranges::any_of(stops_at_, [&](const auto& entry) {
      return entry.first != step && entry.second > 0 && std::abs(entry.first - step) <= 100;
    });
    job_.run.training.pause = what.turn == Turn::named_pause ? "saving" : "";
    double silence = 0;
    while (!job_.stopped && (is_real || silence < what.seconds)) {
      if (job_.state.attempt.has_told_of_sparing && job_.state.hangs.times >= 2 && is_real) {
        ++tally_.hangs_spared;
        is_stuck_ = true;
        return;
      }
      const double deadline = std::max((is_near_another ? 4.5 : 1) * allowed + 100, (hold_until_ - began).count());
      ASSERT_FALSE(is_real && silence > 1.7 * deadline) << "a hang goes on after " << silence << " s";
      const double stride = std::max(silence < 20 ? 22.0 : 7.0, silence * 0.3);
      silence += stride;
      Quiet quiet{Seconds{silence - 20}, Activity::idle, "", what.turn == Turn::deadlock ? "a cycle" : ""};
      tick(stride, what.turn == Turn::work ? Quiet{} : quiet);
    }
    job_.run.training.pause.clear();
    if (!job_.stopped) {
      job_.judgement.hang.reset();
      job_.run.training.longest_pause = std::max(job_.run.training.longest_pause, Seconds{silence});
      ++tally_.pauses_sat_through;
      return;
    }
    EXPECT_NE(what.turn, Turn::work);
    if (what.turn != Turn::deadlock) {
      EXPECT_GE(silence, allowed) << "stopped sooner than the table allows";
    }
    EXPECT_LT(stops_at_[step]++, 2) << "stopped a third time at one step";
    ++(is_real ? tally_.hangs_ended : tally_.pauses_stopped);
    die(std::nullopt);
  }

  void go_wrong(FindingKind kind, std::int64_t step) {
    const bool is_finite = kind == FindingKind::divergence;
    job_.find(kind, step);
    (is_finite ? job_.run.training.rise_lasts : job_.run.training.loss_stays_broken) = true;
    do {
      tick(300);
    } while (job_.run.time < hold_until_ && !job_.stopped);
    if (!job_.stopped) {
      EXPECT_TRUE(is_finite) << "it trains on NaN";
      job_.judgement.findings.clear();
      job_.run.training.rise_lasts = false;
      return;
    }
    ++tally_.rollbacks;
    if (is_finite) {
      EXPECT_TRUE(rises_.insert(step).second) << "a rise was rolled back twice";
    }
    die(std::nullopt);
    if (!job_.outcome) {
      EXPECT_LT(job_.resume_step(), step);
    }
    if (is_finite && job_.outcome) {
      EXPECT_THAT(job_.said(), testing::HasSubstr("stale")) << "a finite job was given up";
    }
  }

  void meet(const Twist& what, std::int64_t step) {
    if (what.turn <= Turn::deadlock) return stall(what, step);
    if (what.turn <= Turn::leak) return die(what.turn == Turn::crash ? Cause::segfault : Cause::host_oom);
    go_wrong(what.turn == Turn::nan ? FindingKind::non_finite : FindingKind::divergence, step);
  }

  void finish() {
    job_.run.training.loop_end = LoopEnd::complete;
    job_.end(std::nullopt, {});
    EXPECT_EQ(job_.outcome.value().state, RunState::finished);
    ++tally_.finished;
  }

  std::minstd_rand random_;
  Tally& tally_;
  int stride_ = between(200, 6000);
  std::map<std::int64_t, Twist> plot_;
  std::map<std::int64_t, int> stops_at_;
  std::set<std::int64_t> rises_;
  PretendRun job_;
  Limits limits_;
  FindingBook book_;
  HangDetector detector_{book_, limits_};
  Time hold_until_;
  bool is_stuck_ = false;
};

TEST(Nights, TenThousandKeepThePromises) {
  Tally tally;
  for (unsigned seed = 1; seed <= 10'000; ++seed) {
    Night{seed * 2654435761U, tally}.play();
    ASSERT_FALSE(HasFailure()) << "in night " << seed;
  }
  for (const int count : {tally.finished, tally.hangs_ended, tally.hangs_spared, tally.pauses_sat_through,
                          tally.pauses_stopped, tally.rollbacks})
    EXPECT_GT(count, 500) << "the nights no longer try everything";
}

}  // namespace
}  // namespace trainsitter
