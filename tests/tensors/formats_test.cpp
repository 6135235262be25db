// Each format, sound and damaged.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "bench/workload/tensors/torch_file.h"
#include "tests/support/command.h"
#include "tests/support/refuses.h"
#include "tests/tensors/made_files.h"

namespace embcache::testing {
namespace {

using bench::IdMap;
using bench::tensors::Pickle;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using namespace std::string_literals;

// Of tests/data/tensors.
const Numbers kIndices = {5, 7, 1, 5, 100, 3, 3, 42, 0, 9};
const Numbers kOffsets = {0, 2, 2, 3, 4, 4, 4, 4, 4, 5, 8, 8, 10};
const Numbers kLengths = {2, 0, 1, 1, 0, 0, 0, 0, 1, 3, 0, 2};

void expect_the_batch(const bench::SampleStore& store) {
  EXPECT_EQ(all_samples(store).indices, kIndices);
  EXPECT_EQ(all_samples(store).offsets, kOffsets);
  EXPECT_THAT(store.table_rows(), ElementsAre(8, 0, 101));
  EXPECT_THAT(store.saved_batches(), ElementsAre(4));
}

class TensorFormats : public ::testing::Test {
 protected:
  auto opening(const std::string& path) const {
    return [path] { open_tensors({path}); };
  }
  auto opening_bytes(const std::string& bytes) const { return opening(dir_.write("made", bytes)); }
  auto opening_npz(const Members& members) const {
    return opening(write_archive(dir_ / "made.npz", members));
  }
  std::string torch_file(const std::string& pickle, const Numbers& storage) const {
    return write_archive(dir_ / "made.pt", {{"a/data.pkl", "\x80\x02" + pickle + "."},
                                            {"a/data/0", raw_bytes(storage)}});
  }

  ScratchDir dir_;
};

TEST_F(TensorFormats, EachSharedFileGivesItsSums) {
  const std::string folder = shared_dir() + "/data/formats/";
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << "no " << folder;
  const auto files = nlohmann::json::parse(read_file(folder + "expected.json"));
  ASSERT_FALSE(files.empty());
  for (const auto& [name, expected] : files.items()) {
    SCOPED_TRACE(name);
    std::vector<std::string> paths = {folder + name};
    if (const std::size_t brace = name.find('{'); brace != std::string::npos) {
      const std::string stem = folder + name.substr(0, brace);
      paths = {stem + "indices.npy", stem + "lengths.npy", stem + "offsets.npy"};
    }
    EXPECT_TRUE(bench::is_tensor_file(paths[0]));
    const auto store = open_tensors(paths);
    const auto [indices, offsets] = all_samples(*store);
    ASSERT_EQ(store->table_rows().size(), expected["T"]);
    ASSERT_EQ(store->samples(), expected["B"]);
    ASSERT_EQ(indices.size(), expected["n_indices"]);
    EXPECT_EQ(std::accumulate(indices.begin(), indices.end(), 0L), expected["sum_indices"]);
    EXPECT_EQ(std::ranges::max(indices), expected["max_index"]);
    EXPECT_EQ(Numbers(indices.begin(), indices.begin() + 8), expected["first8"].get<Numbers>());
    for (std::size_t t = 0; t <= store->table_rows().size(); ++t) {
      EXPECT_EQ(offsets[t * store->samples()], expected["table_starts"][t]);
    }
  }
}

TEST_F(TensorFormats, EveryWayToSaveABatchGivesThatBatch) {
  for (const char* name :
       {"tuple.pt", "float.pt.gz", "legacy.pt", "unsigned.pt", "dict.pt", "protocol4.pt",
        "legacy4.pt", "no_checksums.pt", "views.pt", "positional.npz", "compressed.npz"}) {
    SCOPED_TRACE(name);
    const std::string bytes = read_file(real_file(name));
    std::vector<std::string> paths = {dir_.write("renamed.csv", bytes)};
    if (!std::string(name).ends_with(".gz")) paths.push_back(write_gzip(dir_ / "packed", bytes));
    for (const std::string& path : paths) {
      EXPECT_TRUE(bench::is_tensor_file(path));
      expect_the_batch(*open_tensors({path}));
    }
  }
}

TEST_F(TensorFormats, AListHoldsSeveralBatches) {
  const auto store = open_tensors({real_file("twice.pt")});
  EXPECT_THAT(store->saved_batches(), ElementsAre(4, 4));
  EXPECT_EQ(samples_of(*store, 4, 8).indices, kIndices);
}

TEST_F(TensorFormats, AMatrixIsSamplesByTables) {
  for (const char* name : {"matrix.npy", "matrix_fortran.npy", "matrix.pt"}) {
    SCOPED_TRACE(name);
    const auto store = open_tensors({real_file(name)});
    EXPECT_THAT(all_samples(*store).indices, ElementsAre(1, 4, 20, -1, 300, 600));
    EXPECT_THAT(all_samples(*store).offsets, ElementsAre(0, 1, 2, 3, 4, 5, 6));
    EXPECT_THAT(store->saved_batches(), ElementsAre());
  }
}

TEST_F(TensorFormats, FlatOffsetsNeedTheNumberOfTables) {
  const std::string path = real_file("flat_weighted.pt");
  const auto with_tables = [&](std::int64_t tables) {
    return open_tensors({path}, {.id_map = IdMap::kRaw, .saved_tables = tables});
  };
  expect_the_batch(*with_tables(3));
  EXPECT_THAT(opening(path), refuses("give --num-tables"));
  EXPECT_THAT([&] { with_tables(5); }, refuses("12 bags do not divide among 5 tables"));
  EXPECT_THAT([] { open_tensors({real_file("tuple.pt")}, {.saved_tables = 4}); },
              refuses("it has 3 tables, not --num-tables 4"));
}

TEST_F(TensorFormats, ATripleIsOneBatchHoweverItIsListed) {
  const std::string indices = dir_.write("lengths/d_indices_1.npy", npy(kIndices));
  const std::string offsets = dir_.write("lengths/d_offsets_1.npy", npy(kOffsets));
  const std::string lengths = dir_.write("lengths/d_lengths_1.npy", npy(kLengths, {3, 4}));
  expect_the_batch(*open_tensors({lengths, indices, offsets}));
  expect_the_batch(*open_tensors({indices}));
  EXPECT_THAT(opening(lengths), refuses("give " + indices + " too"));
  dir_.write("lengths/d_offsets_1.npy", "?");
  EXPECT_THAT(opening(indices), refuses(offsets + ": it is not a file of"));
  EXPECT_THAT(opening_bytes(npy(kIndices)), refuses("must be [samples, tables], not [10]"));
}

TEST_F(TensorFormats, AFileOfATripleIsNotOverwrittenThoughItIsNotListed) {
  const std::string indices = dir_.write("d_indices.npz", npy(kIndices));
  const std::string offsets = dir_.write("d_offsets.npz", npy(kOffsets));
  const Command command("workload save", {"--requests", indices, "--output", offsets});
  EXPECT_EQ(command.status, 2);
  EXPECT_THAT(command.log, ::testing::HasSubstr("would be both a request file"));
  EXPECT_EQ(read_file(offsets), npy(kOffsets));
}

TEST_F(TensorFormats, TheLastOffsetMayBeLeftOutBesideLengths) {
  expect_the_batch(*open_tensors({write_archive(
      dir_ / "a", {{"indices.npy", npy(kIndices)},
                   {"offsets.npy", npy(Numbers(kOffsets.begin(), kOffsets.end() - 1))},
                   {"lengths.npy", npy(kLengths, {3, 4})}})}));
}

TEST_F(TensorFormats, OffsetsAndLengthsAreHeldToEachOtherAndToTheIndices) {
  const auto with = [&](const Numbers& offsets, const Numbers& lengths) {
    Members members = {{"indices.npy", npy({1, 2, 3})}, {"table_rows.npy", npy({9})}};
    if (!offsets.empty()) members["offsets.npy"] = npy(offsets);
    if (!lengths.empty()) members["lengths.npy"] = npy(lengths);
    return opening_npz(members);
  };
  EXPECT_NO_THROW(with({0, 1, 3}, {1, 2})());
  EXPECT_THAT(with({0, 2, 3}, {1, 2}), refuses("bag 0 ends at 2 by one and at 1 by the other"));
  EXPECT_THAT(with({0, 1, 2, 3}, {1, 2}), refuses("need 3 offsets, not 4"));
  EXPECT_THAT(with({1, 2, 3}, {}), refuses("must start at 0, not 1"));
  EXPECT_THAT(with({0, 2, 1, 3}, {}), refuses("offsets goes from 2 to 1 at 2"));
  EXPECT_THAT(with({0, 4}, {}), refuses("offsets goes from 0 to 4"));
  EXPECT_THAT(with({0, 2}, {}), refuses("offsets ends at 2, but there are 3 indices"));
  EXPECT_THAT(with({}, {1, 1}), refuses("lengths adds up to 2"));
  EXPECT_THAT(with({}, {-1, 4}), refuses("lengths holds -1 at 0"));
  EXPECT_THAT(with({}, {1, INT64_MAX}), refuses("where 2 of the 3 indices are left"));
}

TEST_F(TensorFormats, RecordedSizesAreChecked) {
  const auto with = [&](const char* name, const Numbers& values) {
    return opening_npz({{"indices.npy", npy({1, 2, 3}, {3, 1})}, {name, npy(values)}});
  };
  EXPECT_THAT(with("table_rows.npy", {3}), refuses("index 3 is past the table's 3 rows"));
  EXPECT_THAT(with("table_rows.npy", {4, 4}), refuses("2 entries for 1 tables"));
  EXPECT_THAT(with("batch_sizes.npy", {2, 2}), refuses("does not add up to the 3 samples"));
  EXPECT_THAT(with("batch_sizes.npy", {-1, 3}), refuses("batch_sizes holds -1"));
}

TEST_F(TensorFormats, FloatsMustBeWholeAndWarnOnceWhereTheyMayBeRounded) {
  for (const float bad : {1.5F, NAN, INFINITY, 1e30F}) {
    EXPECT_THAT(opening_bytes(npy<float>({1, bad}, {2, 1})), refuses("at 1, which is not a whole"));
  }
  EXPECT_NO_THROW(opening_bytes(npy<float>({0x1p24F - 1}, {1, 1}))());
  EXPECT_NO_THROW(opening_bytes(npy<double>({0x1p40}, {1, 1}))());
  const std::string path = dir_.write("a", npy<float>({0x1p24F}, {1, 1}));
  std::vector<std::string> warnings;
  bench::open_tensor_store({.files = {path, path}},
                           [&](const std::string& text) { warnings.push_back(text); });
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("float32 and reach 2^24")));
}

TEST_F(TensorFormats, ViewsFollowTheirStridesAndStayInsideTheirStorage) {
  const Numbers storage = {10, 11, 12, 13, 14, 15};
  const auto view = [&](std::int64_t offset, const Numbers& shape, const Numbers& strides) {
    return torch_file(pickled_view(offset, shape, strides), storage);
  };
  const auto indices_of = [](const std::string& path) {
    return all_samples(*open_tensors({path})).indices;
  };
  EXPECT_THAT(indices_of(view(1, {2, 2}, {3, 1})), ElementsAre(11, 14, 12, 15));
  EXPECT_THAT(indices_of(view(5, {3, 1}, {0, INT64_MAX})), ElementsAre(15, 15, 15));
  EXPECT_THAT(opening(view(2, {2, 2}, {3, 1})), refuses("runs past its 48 B of data"));
  EXPECT_THAT(opening(view(0, {2, 2}, {INT64_MAX, INT64_MAX})), refuses("runs past"));
  EXPECT_THAT(opening(view(5, {2, 1}, {-1, 1})), refuses("broken shape"));
  EXPECT_THAT(opening(view(0, {2, 1}, {1})), refuses("broken shape"));
}

TEST_F(TensorFormats, ABigEndianTorchFileIsTurnedRound) {
  const std::string path =
      write_archive(dir_ / "a", {{"a/data.pkl", "\x80\x02" + pickled_view(0, {1, 1}, {1, 1}) + "."},
                                 {"a/byteorder", "big"},
                                 {"a/data/0", "\0\0\0\0\0\0\1\2"s}});
  EXPECT_THAT(all_samples(*open_tensors({path})).indices, ElementsAre(258));
}

TEST_F(TensorFormats, AbsurdShapesAreRefusedBeforeAnyWork) {
  EXPECT_THAT(opening_bytes(npy({1}, {1L << 62, 1L << 62})), refuses("past the limit"));
  EXPECT_THAT(opening_bytes(npy({1}, {1L << 30, 4})), refuses("cut short or damaged"));
  EXPECT_THAT(opening_bytes(npy({}, {0, 1L << 30})), refuses("limit of 1048576 tables"));
  EXPECT_THAT(opening_bytes(npy({}, {1L << 30, 0})), refuses("it has 0 tables"));
  EXPECT_THAT(opening_bytes(npy({}, {0, 3})), refuses("there are no ids"));
  EXPECT_THAT(opening(torch_file(pickled_view(0, {1L << 35, 4}, {0, 0}), {1})),
              refuses("unpack to 1.0 TiB"));
  EXPECT_THAT(opening(torch_file(pickled_view(0, {4, 1 << 20}, {1 << 19, 0}), Numbers(2 << 20))),
              refuses("too scattered"));
  std::string many = "](}q\1";
  for (int i = 0; i <= 1 << 16; ++i) many += "h\1";
  EXPECT_THAT(opening(torch_file(many + "e", {})), refuses("more than 65536 batches"));
}

TEST_F(TensorFormats, BombsAreRefused) {
  const auto within = [](const std::string& path, std::int64_t free_bytes) {
    return [=] { bench::open_tensor_store({.files = {path}}, {}, {.free_bytes = free_bytes}); };
  };
  const std::string zeros = npy(Numbers(1 << 17), {1 << 17, 1});
  for (const std::string& path :
       {write_gzip(dir_ / "a.gz", zeros),
        write_archive(dir_ / "a.npz", {{"x.npy", zeros}}, ZIP_CM_DEFLATE)}) {
    EXPECT_THAT(within(path, 1000), refuses("over 500 times as much"));
    EXPECT_NO_THROW(within(path, 2 << 20)());
  }
}

TEST_F(TensorFormats, AHugeZipDirectoryIsRefused) {
  Members members;
  for (int i = 0; i < 520; ++i) members[std::to_string(i) + std::string(65'000, 'x')];
  EXPECT_THAT(opening_npz(members), refuses("directory is larger than 32.0 MiB"));
}

TEST_F(TensorFormats, ACutFileIsAlwaysRefused) {
  for (const char* name :
       {"tuple.pt", "float.pt.gz", "legacy.pt", "compressed.npz", "matrix.npy"}) {
    const std::string bytes = read_file(real_file(name));
    for (std::size_t cut = 1; cut < bytes.size(); cut += 1 + cut / 8) {
      EXPECT_THAT(opening_bytes(bytes.substr(0, bytes.size() - cut)), refuses(dir_ / "made: "))
          << name << " less " << cut;
    }
  }
}

TEST_F(TensorFormats, AChangedByteFailsItsChecksum) {
  std::string bytes = read_file(real_file("tuple.pt"));
  bytes[bytes.find(raw_bytes(kIndices))] ^= 1;
  EXPECT_THAT(opening_bytes(bytes), refuses("CRC error"));
  bytes = read_file(real_file("float.pt.gz"));
  bytes[bytes.size() - 6] ^= 1;
  EXPECT_THAT(opening_bytes(bytes), refuses("the gzip data is damaged"));
}

TEST_F(TensorFormats, AStoredMemberWithTwoSizesIsRefused) {
  std::string bytes = read_file(write_archive(dir_ / "a.npz", {{"indices.npy", npy({1})}}));
  // The directory's checksum and packed size.
  bytes.replace(bytes.find("PK\x01\x02") + 16, 8, 8, '\0');
  EXPECT_THAT(opening_bytes(bytes), refuses("not of the size that the archive states"));
}

TEST_F(TensorFormats, ASecondSaveToOneFileIsNotLostInSilence) {
  const auto twice = [](const char* name) {
    return read_file(real_file(name)) + read_file(real_file(name));
  };
  EXPECT_THAT(opening_bytes(twice("matrix.npy")), refuses("follow the array"));
  EXPECT_THAT(opening_bytes(twice("legacy.pt")), refuses("follow the tensors"));
}

TEST_F(TensorFormats, WhatHoldsNoRequestsIsNamed) {
  EXPECT_THAT(opening(real_file("refused_global.pt")), refuses("needs '__builtin__.print'"));
  EXPECT_THAT(opening(real_file("refused_objects.npy")), refuses("the dtype '|O'"));
  EXPECT_THAT(opening_bytes("\x80\x04K\x01."), refuses("a pickle, but not one of torch.save"));
  EXPECT_THAT(opening_npz({{"x.npy", npy({1})}, {"y.npy", npy({1})}}),
              refuses("no array named 'indices', only 'x.npy', 'y.npy'"));
  EXPECT_THAT(opening(torch_file("}U\x03idsNs", {})), refuses("no key 'indices', only 'ids'"));
  EXPECT_THAT(opening(torch_file("K\x01K\x02\x86", {})), refuses("holds no batch"));
  EXPECT_THAT(opening(torch_file("]q\0h\0a"s, {})), refuses("holds no batch"));  // Only itself.
  EXPECT_THAT(opening(torch_file("]", {})), refuses("there is no batch"));
  EXPECT_THAT(opening(dir_ / "absent"), refuses("absent: cannot be read"));
}

TEST_F(TensorFormats, TextWorkbooksAndPipesAreNotTensorFiles) {
  EXPECT_FALSE(bench::is_tensor_file(dir_.write("a.pt", "a,b\n1,2\n")));
  EXPECT_FALSE(bench::is_tensor_file(write_gzip(dir_ / "a.pt.gz", "a,b\n1,2\n")));
  EXPECT_FALSE(bench::is_tensor_file(write_archive(dir_ / "a.npz", {{"xl/workbook.xml", "<a/>"}})));
  EXPECT_FALSE(bench::is_tensor_file(dir_.write("empty", "")));
  EXPECT_FALSE(bench::is_tensor_file(dir_.path()));

  std::array<int, 2> ends = {};
  ASSERT_EQ(pipe2(ends.data(), O_NONBLOCK), 0);
  const std::string sent = npy({1}, {1, 1});
  ASSERT_EQ(write(ends[1], sent.data(), sent.size()), std::ssize(sent));
  EXPECT_FALSE(bench::is_tensor_file("/dev/fd/" + std::to_string(ends[0])));
  std::string left(sent.size(), ' ');
  EXPECT_EQ(read(ends[0], left.data(), left.size()), std::ssize(sent));
  for (const int end : ends) close(end);
}

TEST(PickleReader, ReadsIntegersOfEverySize) {
  const auto number = [](const std::string& opcode) {
    const std::string bytes = opcode + ".";
    return Pickle(bytes, bench::tensors::is_torch_global).root().number;
  };
  EXPECT_EQ(number("K\xFF"), 255);
  EXPECT_EQ(number("M\xFF\xFF"), 65535);
  EXPECT_EQ(number("J\x00\x4E\x72\x53"s), 1'400'000'000);
  EXPECT_EQ(number("J\xFE\xFF\xFF\xFF"), -2);
  EXPECT_EQ(number("\x8A\x05\x00\x00\x00\x80\x00"s), 1L << 31);
  EXPECT_EQ(number("\x8A\x02\x00\x80"s), -32768);
  EXPECT_EQ(number("\x8A\x00"s), 0);
}

TEST(PickleReader, RefusesWhatTensorsDoNotNeed) {
  const auto reading = [](const std::string& bytes) {
    return [bytes] { const Pickle pickle(bytes, bench::tensors::is_torch_global); };
  };
  EXPECT_THAT(reading("cmath\nsqrt\n."), refuses("needs 'math.sqrt'"));
  EXPECT_THAT(reading("U\x04mathU\x04sqrt\x93."), refuses("needs 'math.sqrt'"));
  EXPECT_THAT(reading("(imath\nsqrt\n."), refuses("opcode 0x69 at byte 1"));
  EXPECT_THAT(reading("X\xFF\xFF\xFF\xFF."), refuses("cut short"));
  EXPECT_THAT(reading("ctorch"), refuses("cut short"));
  for (const char* damaged :
       {".", "t.", "N(\x85.", "h\x01.", "Nr\xFF\xFF\xFF\x7F.", "NNa.", "}(Nu.", "N)R."}) {
    EXPECT_THAT(reading(damaged), refuses("damaged")) << damaged;
  }
  EXPECT_THAT(reading(std::string(bench::tensors::kMaxPickleValues + 1, '(')),
              refuses("more than 2097152 values"));
}

TEST(NpyHeader, TakesWhatOtherWritersSpell) {
  const auto parse = [](const std::string& fields) {
    return bench::tensors::parse_npy_header(
        "\x93NUMPY\2\0"s + raw_bytes<std::int32_t>({static_cast<int>(fields.size())}) + fields);
  };
  const auto header = parse(R"({"shape":(3L,4L),"fortran_order":True,"descr":">u2"})");
  EXPECT_THAT(header.shape, ElementsAre(3, 4));
  EXPECT_TRUE(header.is_fortran_order && header.type.is_big_endian);
  EXPECT_EQ(header.type.bytes, 2);
  EXPECT_THAT([&] { parse("{'descr': [('a', '<i8')]}"); }, refuses("named fields"));
  for (const char* damaged : {"{'descr': '<i8', 'shape': (1,)}", "{'shape': (-1,)}", "{'descr", "",
                              "{'shape': (99999999999999999999,)}"}) {
    EXPECT_THAT([&] { parse(damaged); }, refuses("damaged")) << damaged;
  }
}

}  // namespace
}  // namespace embcache::testing
