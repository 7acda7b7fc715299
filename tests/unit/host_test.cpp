#include <gmock/gmock.h>
#include <sys/wait.h>

#include <future>
#include <thread>

#include "host/cgroup.hpp"
#include "host/oom_counter.hpp"
#include "host/spawn.hpp"
#include "host/thread_times.hpp"
#include "support/scratch_folder.hpp"

namespace trainsitter {
namespace {

TEST(Process, ANameMayHoldBracketsAndSpaces) {
  const auto status = parse_process_status("42 (a) b (c) S 7 42 42 0 -1 0 0 0 0 0 100 50 0 0 20 0 3 0 999 0 10 0");
  ASSERT_TRUE(status);
  EXPECT_EQ(status->name, "a) b (c");
  EXPECT_EQ(status->parent, 7);
  EXPECT_EQ(status->id, (ProcessId{42, 999}));
  EXPECT_FALSE(parse_process_status("42 (cut"));
}

TEST(Process, IsNotSignalledOnceItsPidMeansAnother) {
  const auto child = spawn({.command = {"sleep", "600"}});
  ASSERT_TRUE(child);
  EXPECT_FALSE(send_signal({child->pid, child->start_ticks + 1}, SIGTERM));
  EXPECT_TRUE(send_signal(*child, SIGKILL));
  int status = 0;
  ::waitpid(child->pid, &status, 0);
  EXPECT_EQ(WTERMSIG(status), SIGKILL);
}

TEST(ProcessTree, ANewChildJoinsAtTheNextRefresh) {
  ProcessTree tree = ProcessTree::below(process_status(::getpid())->id, {});
  const Time now = steady_now();
  tree.refresh(now);
  const auto child = spawn({.command = {"sleep", "600"}});
  ASSERT_TRUE(child);
  tree.refresh(now);
  EXPECT_TRUE(tree.members().contains(child->pid));
  send_signal(*child, SIGKILL);
  ::waitpid(child->pid, nullptr, 0);
}

TEST(ProcessTree, ANewThreadIsNoMember) {
  ProcessTree tree = ProcessTree::below(process_status(::getppid())->id, {});
  const Time now = steady_now();
  tree.refresh(now);
  ASSERT_TRUE(tree.members().contains(::getpid()));
  std::thread{[&] {
    tree.refresh(now);
    EXPECT_FALSE(tree.members().contains(::gettid()));
  }}.join();
}

TEST(Cgroup, Version2WithItsAncestors) {
  const ScratchFolder root;
  root.write("proc/7/cgroup", "0::/slurm/job_1\n");
  root.write("proc/self/mountinfo", "30 25 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
  root.write("sys/fs/cgroup/slurm/job_1/memory.events", "oom 5\noom_kill 2\noom_group_kill 0\n");
  EXPECT_THAT(
      find_cgroup(7, "memory", root.path())->folders,
      testing::ElementsAre(root / "sys/fs/cgroup/slurm/job_1", root / "sys/fs/cgroup/slurm", root / "sys/fs/cgroup"));
  EXPECT_EQ(count_oom_kills(7, root.path()).in_cgroup, 2U);
}

TEST(Cgroup, Version1InAContainer) {
  const ScratchFolder root;
  root.write("proc/7/cgroup", "4:memory:/docker/abc\n0::/\n");
  root.write("proc/self/mountinfo", "30 25 0:26 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n");
  root.write("sys/fs/cgroup/memory/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n");
  EXPECT_EQ(count_oom_kills(7, root.path()).in_cgroup, 3U);
}

TEST(OomCounter, AKillElsewhereOnTheMachineProvesNothing) {
  EXPECT_EQ(oom_killed_between({0, 5}, {1, 6}), true);
  EXPECT_EQ(oom_killed_between({0, 5}, {0, 5}), false);
  EXPECT_EQ(oom_killed_between({0, 5}, {0, 6}), std::nullopt);
  EXPECT_EQ(oom_killed_between({}, {}), std::nullopt);
}

TEST(ThreadTimes, AThreadThatWakesIsSeen) {
  const auto work_for = [](double seconds) {
    for (const std::clock_t began = std::clock(); static_cast<double>(std::clock() - began) < seconds * CLOCKS_PER_SEC;)
      continue;
  };
  std::promise<void> wake;
  std::promise<void> has_worked;
  std::promise<void> leave;
  std::thread sleeper{[&] {
    wake.get_future().wait();
    work_for(0.3);
    has_worked.set_value();
    leave.get_future().wait();
  }};
  ProcessTree tree = ProcessTree::including(process_status(::getpid())->id);
  ThreadTimes times;
  const auto take = [&] {
    tree.refresh(steady_now());
    return times.take(tree, Seconds{1});
  };
  for (int round = 0; round < 4; ++round) {
    work_for(0.03);
    take();
  }
  wake.set_value();
  has_worked.get_future().wait();
  const ThreadTimes::Use use = take();
  leave.set_value();
  sleeper.join();
  if (!use.waited) GTEST_SKIP() << "this kernel does not count threads' times";
  // On a busy machine the main thread's wait for a CPU may count as busy too.
  EXPECT_GE(use.busy_threads, use.main_thread_active.at(::getpid()) > Seconds{0.15} ? 2 : 1);
}

}  // namespace
}  // namespace trainsitter
