#include <filesystem>

#include "bench/measure/host.h"
#include "bench/results/trace_path.h"
#include "tests/support/refuses.h"
#include "tests/support/scratch_dir.h"

namespace embcache::bench {
namespace {

using testing::ScratchDir;

TEST(TracePath, IsFlatShortAndDistinct) {
  EXPECT_EQ(flat_name("cache/policy:lru/x:0.2"), "cache_policy-lru_x-0.2");
  const std::string long_name(400, 'a');
  EXPECT_LT(flat_name(long_name).size(), 240);
  EXPECT_NE(flat_name(long_name + "1"), flat_name(long_name + "2"));
}

TEST(HostMemory, TheTightestControlGroupCounts) {
  const ScratchDir root;
  root.write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    8000 kB\n");
  EXPECT_EQ(available_host_bytes(root.path()), 8000 * 1024);

  root.write("proc/self/cgroup", "4:memory:/old\n0::/job/step\n");
  root.write("sys/fs/cgroup/job/step/memory.max", "max\n");
  root.write("sys/fs/cgroup/job/memory.max", "5000\n");
  root.write("sys/fs/cgroup/job/memory.current", "3000\n");
  root.write("sys/fs/cgroup/job/memory.stat", "anon 2000\nfile 1000\n");
  EXPECT_EQ(available_host_bytes(root.path()), 3000);

  root.write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "700\n");
  EXPECT_EQ(available_host_bytes(root.path()), 700);
}

TEST(HostMemory, AStatedSizeOverrulesTheSystem) {
  const ScratchDir root;
  root.write("proc/meminfo", "MemAvailable:    8000 kB\n");
  const auto available_given = [&](const char* size) {
    setenv("EMBCACHE_HOST_MEMORY", size, /*replace=*/1);
    return available_host_bytes(root.path());
  };
  EXPECT_EQ(available_given("64GiB"), std::size_t{64} << 30);
  EXPECT_EQ(available_given("1.5kB"), 1500);
  EXPECT_EQ(available_given(""), 8000 * 1024);
  for (const char* bad : {"plenty", "-1GiB", "1e30", "1,2"}) {
    EXPECT_THROW(available_given(bad), std::invalid_argument) << bad;
  }
  unsetenv("EMBCACHE_HOST_MEMORY");
}

}  // namespace
}  // namespace embcache::bench
