#include <embcache/group_index_select.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>

#include "tests/support/device_array.h"
#include "tests/support/elements.h"
#include "tests/support/property.h"
#include "tests/support/refuses.h"
#include "tests/support/targets.h"

namespace embcache::testing {
namespace {

constexpr std::array kDTypes = {DType::kFp32, DType::kFp16, DType::kBf16};
enum class Pass { kForward, kBackward };

struct Shape {
  std::int64_t rows;  // Of the matrix that is indexed.
  std::int64_t columns;
  std::vector<std::int64_t> indices;
  int source_gap = 0;  // Elements between rows.
  int destination_gap = 0;
  int skew = 0;  // Elements before the first row.
};

struct Matrix {
  Matrix(DType dtype, std::int64_t rows, std::int64_t stride, int skew, std::mt19937_64& random)
      : rows(rows),
        stride(stride),
        skew(skew),
        elements(Elements::random(dtype, skew + rows * stride, random)) {}
  std::size_t start_of(std::int64_t row) const { return skew + row * stride; }

  std::int64_t rows;
  std::int64_t stride;
  int skew;
  Elements elements;
};

void apply_plainly(Pass pass, const Shape& shape, const Matrix& source, Matrix& destination) {
  std::vector<std::vector<float>> sums(destination.rows, std::vector<float>(shape.columns));
  for (std::int64_t i = 0; i < std::ssize(shape.indices); ++i) {
    const std::int64_t index = shape.indices[i];
    if (index < 0 || index >= shape.rows) continue;
    const bool is_forward = pass == Pass::kForward;
    source.elements.add_to(sums[is_forward ? i : index], source.start_of(is_forward ? index : i));
  }
  for (std::int64_t row = 0; row < destination.rows; ++row) {
    destination.elements.set_all(destination.start_of(row), sums[row]);
  }
}

std::vector<std::int64_t> random_indices(int count, int rows, std::mt19937_64& random) {
  std::vector<std::int64_t> indices(count);
  for (std::int64_t& index : indices) index = static_cast<std::int64_t>(random() % (rows + 2)) - 1;
  return indices;
}

class Select : public OnTarget {
 protected:
  // Compares whole allocations, so a write into a gap fails too. Returns the last destination.
  static Elements expect_plain_result(Pass pass, DType dtype, const std::vector<Shape>& shapes,
                                      bool is_int64 = true,
                                      const std::function<void(Elements&)>& set_source = nullptr) {
    std::mt19937_64 random(5);
    std::deque<DeviceArray<std::byte>> arrays;
    const auto upload = [&](const Matrix& matrix) {
      return arrays.emplace_back(device(), matrix.elements.bytes).data() +
             matrix.skew * matrix.elements.width();
    };
    std::vector<Elements> expected;
    std::vector<SelectGroup> groups;
    std::vector<std::int64_t> all_indices;
    for (const Shape& shape : shapes) {
      const std::int64_t count = std::ssize(shape.indices);
      Matrix source(dtype, pass == Pass::kForward ? shape.rows : count,
                    shape.columns + shape.source_gap, shape.skew, random);
      Matrix destination(dtype, pass == Pass::kForward ? count : shape.rows,
                         shape.columns + shape.destination_gap, shape.skew, random);
      if (set_source) set_source(source.elements);
      groups.push_back({upload(source), upload(destination), source.rows, destination.rows,
                        shape.columns, source.stride, destination.stride});
      apply_plainly(pass, shape, source, destination);
      expected.push_back(destination.elements);
      all_indices.insert(all_indices.end(), shape.indices.begin(), shape.indices.end());
    }

    const DeviceIndices indices(device(), all_indices, is_int64);
    if (pass == Pass::kForward) {
      const GroupIndexSelect select(device(), dtype, groups);
      select.run(indices.view());
      synchronize(device());
    } else {
      const std::size_t bytes = GroupIndexSelectBackward::workspace_bytes(device(), groups);
      const DeviceArray<std::byte> workspace(device(), std::vector(bytes, std::byte{0x77}));
      const GroupIndexSelectBackward select(device(), dtype, groups);
      select.run(indices.view(), workspace.span());
      synchronize(device());
    }
    Elements result(dtype, 0);
    for (std::size_t g = 0; g < shapes.size(); ++g) {
      result.bytes = arrays[2 * g + 1].read();
      EXPECT_TRUE(result.bytes == expected[g].bytes) << "group " << g;
    }
    return result;
  }
};
EMBCACHE_ON_EVERY_TARGET(Select);

TEST_P(Select, AnyGroupsMatchAPlainLoop) {
  check_property([] {
    std::mt19937_64 random = pick_random();
    const int step = 1 << pick(0, 3);
    std::vector<Shape> shapes;
    for (int g = pick(0, 5); g > 0; --g) {
      const int rows = pick(0, 40);
      shapes.push_back({rows, std::int64_t{pick(0, 35)} * step,
                        random_indices(pick(0, 70), rows, random), pick(0, 2) * step,
                        pick(0, 2) * step, pick(0, 1) * step});
    }
    const DType dtype = kDTypes.at(pick(0, 2));
    expect_plain_result(Pass::kForward, dtype, shapes, pick(0, 1) == 0);
    expect_plain_result(Pass::kBackward, dtype, shapes, pick(0, 1) == 0);
  });
}

TEST_P(Select, WidthsAroundATileKeepTheirColumns) {
  std::mt19937_64 random(6);
  std::vector<Shape> shapes;
  for (const int columns : {1, 31, 32, 33, 64, 96}) {
    shapes.push_back({6, columns, random_indices(20, 6, random)});
  }
  for (const DType dtype : kDTypes) {
    expect_plain_result(Pass::kForward, dtype, shapes);
    expect_plain_result(Pass::kBackward, dtype, shapes);
  }
}

// The CPU writes an output this large around its caches, from several tasks.
TEST_P(Select, ALargeOutput) {
  std::mt19937_64 random(7);
  const std::vector<Shape> shapes = {{4200, 480, random_indices(4200, 4200, random)},
                                     {2000, 96, random_indices(2500, 2000, random), 0, 32},
                                     {50, 33, random_indices(90, 50, random)}};
  for (const DType dtype : kDTypes) expect_plain_result(Pass::kBackward, dtype, shapes);
  expect_plain_result(Pass::kForward, DType::kFp16, shapes);
}

// A GPU gives blocks to the rows of 32 sources or more, and narrower slices to those of 4,096.
TEST_P(Select, LongRowsOfAnyWidthAndAlignment) {
  std::mt19937_64 random(8);
  const auto indices_with = [&](const std::vector<int>& sources_of_rows) {
    std::vector<std::int64_t> indices(40, -1);
    for (std::int64_t row = 0; row < std::ssize(sources_of_rows); ++row)
      indices.insert(indices.end(), sources_of_rows[row], row);
    std::ranges::shuffle(indices, random);
    return indices;
  };
  for (const auto& [dtype, odd] :
       {std::pair(DType::kFp32, 0), {DType::kFp32, 1}, {DType::kFp16, 0}, {DType::kBf16, 1}}) {
    expect_plain_result(
        Pass::kBackward, dtype,
        {{6, 72 + odd, indices_with({31, 32, 0, 48, 49, 200}), 8, 8 + odd, odd},
         {0, 8, indices_with({})},
         {2, 0, indices_with({50})},
         {3, 8 - odd, indices_with({1, 4095 + odd + (dtype == DType::kFp16 ? 130 : 0), 33})}});
  }
}

// Adding in fp16 would stall at 2048, and in bf16 at 256.
TEST_P(Select, BackwardSumsDuplicatesInFp32) {
  for (const DType dtype : {DType::kFp16, DType::kBf16}) {
    const Elements gradient =
        expect_plain_result(Pass::kBackward, dtype, {{2, 1, std::vector<std::int64_t>(4096)}},
                            false, [](Elements& ones) {
                              for (int i = 0; i < 4096; ++i) ones.set(i, 1);
                            });
    EXPECT_EQ(gradient.get(0), 4096);
    EXPECT_EQ(gradient.get(1), 0);
  }
}

TEST_P(Select, BackwardAddsInIndexOrder) {
  const Elements gradient = expect_plain_result(
      Pass::kBackward, DType::kFp32, {{1, 1, {0, 0, 0, 0}}}, true, [](Elements& source) {
        int i = 0;
        for (const float value : {1.0F, 1e8F, -1e8F, 0.5F}) source.set(i++, value);
      });
  EXPECT_EQ(gradient.get(0), 0.5F);
}

TEST_P(Select, BackwardOverflowsToInfinity) {
  const Elements gradient = expect_plain_result(Pass::kBackward, DType::kFp16, {{1, 16, {0, 0}}},
                                                true, [](Elements& source) {
                                                  for (int i = 0; i < 32; ++i) source.set(i, 40000);
                                                });
  EXPECT_TRUE(std::isinf(gradient.get(15)));
}

TEST_P(Select, RowsBeyond4GiBAreAddressed) {
  constexpr std::int64_t kStride = (std::int64_t{1} << 30) + 4;
  const Buffer wide(device(), Placement::kDevice, (kStride + 4) * sizeof(float));
  const DeviceArray<float> gradient(device(), {1, 2, 3, 4, 5, 6, 7, 8});
  const DeviceArray<float> selected(device(), std::vector<float>(8));
  const DeviceIndices indices(device(), {1, 0}, false);
  const std::array scatter = {SelectGroup{gradient.data(), wide.data(), 2, 2, 4, 4, kStride}};
  const std::array gather = {SelectGroup{wide.data(), selected.data(), 2, 2, 4, kStride, 4}};
  const Buffer workspace(device(), Placement::kDevice,
                         GroupIndexSelectBackward::workspace_bytes(device(), scatter));
  const GroupIndexSelectBackward backward(device(), DType::kFp32, scatter);
  const GroupIndexSelect forward(device(), DType::kFp32, gather);
  backward.run(indices.view(), workspace.as<std::byte>());
  forward.run(indices.view());
  float far = 0;
  copy_bytes(device(), &far, wide.as<float>().data() + kStride, sizeof(far));
  EXPECT_EQ(selected.read(), gradient.read());
  EXPECT_EQ(far, 1);
}

TEST_P(Select, MisuseNamesItsCause) {
  const DeviceArray<float> source(device(), std::vector<float>(8));
  const DeviceArray<float> destination(device(), std::vector<float>(8));
  std::array groups = {SelectGroup{source.data(), destination.data(), 2, 2, 4, 4, 4}};
  const DeviceIndices one(device(), {0}, true);
  const DeviceIndices two(device(), {0, 0}, true);
  const auto forward = [&] { GroupIndexSelect(device(), DType::kFp32, groups).run(one.view()); };
  EXPECT_THAT(forward, refuses("need 2 indices"));
  EXPECT_THAT([&] { GroupIndexSelectBackward(device(), DType::kFp32, groups).run(two.view(), {}); },
              refuses("workspace"));
  groups[0].destination_stride = 3;
  EXPECT_THAT(forward, refuses("overlap"));
  groups[0].source = nullptr;
  EXPECT_THAT(forward, refuses("null"));
}

}  // namespace
}  // namespace embcache::testing
