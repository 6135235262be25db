#include <gmock/gmock.h>

#include <algorithm>

#include "bench/doctor/diagnosis.h"
#include "tests/support/command.h"

namespace embcache::testing {
namespace {

namespace doctor = bench::doctor;
using ::testing::HasSubstr;

class Doctor : public ::testing::Test {
 protected:
  // Each as "name: fix".
  std::vector<std::string> problems() const {
    std::vector<std::string> found;
    for (const doctor::Check& check : doctor::diagnose(host, cuda).checks) {
      if (check.status == doctor::Status::kProblem) found.push_back(check.name + ": " + check.fix);
    }
    return found;
  }

  void expect_one_problem(const std::string& name, const std::string& fix) const {
    EXPECT_THAT(problems(), ::testing::ElementsAre(
                                ::testing::AllOf(::testing::StartsWith(name), HasSubstr(fix))));
  }

  bool runs_on_gpu() const { return doctor::diagnose(host, cuda).runs_on_gpu; }

  doctor::HostSurvey host{.build_type = "Release",
                          .vectors = "AVX2",
                          .huge_pages = "madvise",
                          .gpus_on_bus = 1,
                          .has_driver_module = true};
  std::optional<doctor::CudaSurvey> cuda = doctor::CudaSurvey{
      .runtime_version = 13000, .driver_version = 13000, .gpus = {{"H100", 90}}, .has_cupti = true};
};

TEST_F(Doctor, ASoundMachineHasNothingToFix) {
  for (const doctor::Check& check : doctor::diagnose(host, cuda).checks) {
    EXPECT_EQ(check.status, doctor::Status::kOk) << check.name;
    EXPECT_EQ(check.fix, "");
  }
  EXPECT_TRUE(runs_on_gpu());
}

TEST_F(Doctor, AMissingDriverIsAProblemOnlyBesideAGpu) {
  cuda = {.runtime_version = 13000, .has_cupti = true};
  expect_one_problem("driver", "--gpus all");
  host.has_driver_module = false;
  expect_one_problem("driver", "install a driver for CUDA 13");
  host.gpus_on_bus = 0;
  EXPECT_THAT(problems(), ::testing::IsEmpty());
  EXPECT_FALSE(runs_on_gpu());
}

TEST_F(Doctor, ADriverMustHaveTheToolkitsMajorVersion) {
  cuda = {.runtime_version = 12080, .driver_version = 12020, .gpus = {{}}, .has_cupti = true};
  EXPECT_THAT(problems(), ::testing::IsEmpty());
  cuda = {.runtime_version = 13000, .driver_version = 12020, .has_cupti = true};
  expect_one_problem("driver", "CUDA 13 or later, or build again with CUDA 12.2");
}

TEST_F(Doctor, AHiddenGpuIsBlamedOnTheVariable) {
  cuda = {.runtime_version = 13000, .driver_version = 13000, .has_cupti = true};
  expect_one_problem("gpu", "nvidia-smi");
  host.visible_devices = "7";
  expect_one_problem("gpu", "CUDA_VISIBLE_DEVICES is '7'");
}

TEST_F(Doctor, AnUnusableGpuGetsTheFixForItsCause) {
  const char* no_image = "no kernel image is available for execution on the device";
  const auto with_gpu = [&](const doctor::SurveyedGpu& gpu) {
    cuda = {.runtime_version = 13000, .driver_version = 13000, .gpus = {gpu}, .has_cupti = true};
  };
  with_gpu({"A100", 80, 0, no_image});
  expect_one_problem("gpu", "-DCMAKE_CUDA_ARCHITECTURES=80");
  EXPECT_FALSE(runs_on_gpu());
  with_gpu({"T4", 75, 0, no_image});
  expect_one_problem("gpu", "need sm_80");
  with_gpu({"H100", 90, 0, "out of memory"});
  expect_one_problem("gpu", "another process");
}

TEST_F(Doctor, CuptiMustBeBuiltInAndStart) {
  cuda = {.runtime_version = 13000, .driver_version = 13000, .gpus = {{}}};
  expect_one_problem("cupti", "-DEMBCACHE_CUPTI=ON");
  cuda = {.runtime_version = 13000,
          .driver_version = 13000,
          .gpus = {{}},
          .has_cupti = true,
          .why_no_tracing = "another profiler holds CUPTI"};
  expect_one_problem("cupti", "Nsight");
}

TEST_F(Doctor, TheBuildMustSuitTheMachine) {
  cuda.reset();
  expect_one_problem("build", "nvcc");
  host.build_type = "Debug";
  expect_one_problem("build", "-DCMAKE_BUILD_TYPE=Release");
}

TEST_F(Doctor, ReadsTheBusTheDriverAndHugePages) {
  const ScratchDir root;
  host = doctor::survey_host(root.path());
  EXPECT_EQ(host.gpus_on_bus, 0);
  EXPECT_FALSE(host.has_driver_module);
  EXPECT_EQ(host.huge_pages, "");

  const auto add_device = [&](const std::string& name, const char* vendor, const char* kind) {
    root.write("sys/bus/pci/devices/" + name + "/vendor", vendor);
    root.write("sys/bus/pci/devices/" + name + "/class", kind);
  };
  add_device("gpu", "0x10de\n", "0x030200\n");
  add_device("nvswitch", "0x10de\n", "0x068000\n");
  add_device("console", "0x1a03\n", "0x030000\n");
  root.write("proc/driver/nvidia/version", "NVRM version: 580\n");
  root.write("sys/kernel/mm/transparent_hugepage/enabled", "always madvise [never]\n");
  host = doctor::survey_host(root.path());
  EXPECT_EQ(host.gpus_on_bus, 1);
  EXPECT_TRUE(host.has_driver_module);
  host.build_type = "Release";
  expect_one_problem("huge_pages", "echo madvise");
}

TEST_F(Doctor, NamesTheBackEndThatABenchThenUses) {
  const Command command("doctor --json -");
  ASSERT_EQ(command.status, 0) << command.log;
  const Json report = Json::parse(command.out);
  EXPECT_EQ(report.at("backend"),
            Command("bench sparse_ops --dry-run --json -").results().at(0).at("backend"));
  std::set<std::string> names;
  for (const Json& check : report.at("checks")) {
    names.insert(check.at("name"));
    EXPECT_THAT(command.log, HasSubstr(check.at("found").get<std::string>()));
  }
  EXPECT_EQ(names, (std::set<std::string>{"build", "driver", "gpu", "cupti", "cpu", "vectors",
                                          "memory", "huge_pages"}));
  EXPECT_EQ(Command("doctor --jsn x").status, 2);
}

}  // namespace
}  // namespace embcache::testing
