#include "bench/workload/tensors/pickle.h"

#include <cstring>
#include <string>

#include "base/error.h"
#include "base/text.h"

namespace embcache::bench::tensors {
namespace {

// With the names that Python's pickletools gives them.
enum class Opcode : unsigned char {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinPersId = 'Q',
  kReduce = 'R',
  kBinString = 'T',
  kShortBinString = 'U',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8A,
  kShortBinUnicode = 0x8C,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
};

class Unpickler {
  using Kind = PickleValue::Kind;
  using Items = std::vector<const PickleValue*>;

 public:
  Unpickler(std::string_view bytes, Pickle::IsKnown is_known, std::deque<PickleValue>& values)
      : bytes_(bytes), is_known_(is_known), values_(values) {}

  const PickleValue* run() {
    for (Opcode code; (code = Opcode{take<unsigned char>()}) != Opcode::kStop;) {
      if (!push_plain(code) && !build(code) && !keep_books(code)) {
        refuse("the pickle has opcode 0x{:02X} at byte {}, which no saved tensor needs",
               static_cast<int>(code), at_ - 1);
      }
      if (values_.size() > kMaxPickleValues || stack_.size() + marks_.size() > kMaxPickleValues) {
        refuse("the pickle has more than {} values; save ids as tensors, not as lists",
               kMaxPickleValues);
      }
    }
    return top();
  }

  std::string_view rest() const { return bytes_.substr(at_); }

 private:
  bool push_plain(Opcode code) {
    switch (code) {
      case Opcode::kNone:
        return push({Kind::kNone});
      case Opcode::kNewTrue:
      case Opcode::kNewFalse:
        return push({Kind::kInteger, code == Opcode::kNewTrue ? 1 : 0});
      case Opcode::kBinInt1:
        return push({Kind::kInteger, take<std::uint8_t>()});
      case Opcode::kBinInt2:
        return push({Kind::kInteger, take<std::uint16_t>()});
      case Opcode::kBinInt:
        return push({Kind::kInteger, take<std::int32_t>()});
      case Opcode::kLong1:
        return push(long_of(take(take<std::uint8_t>())));
      case Opcode::kBinFloat:
        return push({.kind = Kind::kOther, .text = take(sizeof(double))});
      case Opcode::kShortBinBytes:
        return push({.kind = Kind::kOther, .text = take(take<std::uint8_t>())});
      case Opcode::kBinBytes:
        return push({.kind = Kind::kOther, .text = take(take<std::uint32_t>())});
      case Opcode::kShortBinString:
      case Opcode::kShortBinUnicode:
        return push({.kind = Kind::kText, .text = take(take<std::uint8_t>())});
      case Opcode::kBinString:
      case Opcode::kBinUnicode:
        return push({.kind = Kind::kText, .text = take(take<std::uint32_t>())});
      case Opcode::kEmptyTuple:
      case Opcode::kEmptyList:
        return push({Kind::kSequence});
      case Opcode::kEmptyDict:
        return push({Kind::kDict});
      case Opcode::kGlobal: {
        const std::string_view module = take_line();
        return push_global(module, take_line());
      }
      default:
        return false;
    }
  }

  bool build(Opcode code) {
    switch (code) {
      case Opcode::kTuple1:
        return push({.kind = Kind::kSequence, .items = pop(1)});
      case Opcode::kTuple2:
        return push({.kind = Kind::kSequence, .items = pop(2)});
      case Opcode::kTuple3:
        return push({.kind = Kind::kSequence, .items = pop(3)});
      case Opcode::kTuple:
        return push({.kind = Kind::kSequence, .items = pop_to_mark()});
      case Opcode::kAppend:
        return extend(Kind::kSequence, pop(1));
      case Opcode::kAppends:
        return extend(Kind::kSequence, pop_to_mark());
      case Opcode::kSetItem:
        return extend(Kind::kDict, pop(2));
      case Opcode::kSetItems:
        return extend(Kind::kDict, pop_to_mark());
      case Opcode::kBinPersId:
        return push({.kind = Kind::kPersistentId, .items = pop(1)});
      case Opcode::kStackGlobal: {
        const Items names = pop(2);
        require(names[0]->kind == Kind::kText && names[1]->kind == Kind::kText);
        return push_global(names[0]->text, names[1]->text);
      }
      case Opcode::kReduce: {
        const Items call = pop(2);
        require(call[0]->kind == Kind::kGlobal && call[1]->kind == Kind::kSequence);
        // Its items are set afterwards, like a dict's.
        if (call[0]->is_global("collections", "OrderedDict")) return push({Kind::kDict});
        return push({.kind = Kind::kCall, .items = call});
      }
      case Opcode::kBuild:  // A state_dict has attributes, which say nothing of its tensors.
        pop(1);
        require(top()->kind == Kind::kDict);
        return true;
      default:
        return false;
    }
  }

  bool keep_books(Opcode code) {
    switch (code) {
      case Opcode::kProto:
        take(1);
        return true;
      case Opcode::kFrame:
        take(sizeof(std::uint64_t));
        return true;
      case Opcode::kMark:
        marks_.push_back(stack_.size());
        return true;
      case Opcode::kBinPut:
        return remember(take<std::uint8_t>());
      case Opcode::kLongBinPut:
        return remember(take<std::uint32_t>());
      case Opcode::kMemoize:
        return remember(memo_.size());
      case Opcode::kBinGet:
        return recall(take<std::uint8_t>());
      case Opcode::kLongBinGet:
        return recall(take<std::uint32_t>());
      default:
        return false;
    }
  }

  void require(bool is_sound) const {
    if (!is_sound) refuse("the pickle is damaged before byte {}", at_);
  }

  std::string_view take(std::size_t count) {
    if (count > bytes_.size() - at_) {
      refuse("the pickle is cut short, or longer than {}", byte_size(kMaxPickleBytes));
    }
    at_ += count;
    return bytes_.substr(at_ - count, count);
  }

  template <typename T>
  T take() {
    T value;
    std::memcpy(&value, take(sizeof(T)).data(), sizeof(T));
    return value;
  }

  std::string_view take_line() {
    const std::string_view line = take(rest().find('\n'));
    take(1);
    return line;
  }

  // Little-endian two's complement, of any length.
  static PickleValue long_of(std::string_view digits) {
    if (digits.size() > sizeof(std::int64_t)) return {.kind = Kind::kOther, .text = digits};
    std::int64_t number = !digits.empty() && (digits.back() & 0x80) != 0 ? -1 : 0;
    std::memcpy(&number, digits.data(), digits.size());
    return {Kind::kInteger, number};
  }

  bool push(PickleValue value) {
    stack_.push_back(&values_.emplace_back(std::move(value)));
    return true;
  }

  bool push_global(std::string_view module, std::string_view name) {
    const PickleValue global = {.kind = Kind::kGlobal, .text = module, .name = name};
    if (is_known_(global)) return push(global);
    refuse(
        "the pickle needs {}, and embcache runs no Python; save plain tensors in a tuple or dict",
        in_quotes(fmt::format("{}.{}", module, name)));
  }

  std::size_t depth_above_mark() const {
    return stack_.size() - (marks_.empty() ? 0 : marks_.back());
  }

  PickleValue* top() const {
    require(depth_above_mark() > 0);
    return stack_.back();
  }

  Items pop(std::size_t count) {
    require(count <= depth_above_mark());
    Items items(stack_.end() - count, stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  Items pop_to_mark() {
    require(!marks_.empty());
    Items items = pop(depth_above_mark());
    marks_.pop_back();
    return items;
  }

  bool extend(Kind kind, const Items& items) {
    require(top()->kind == kind && (kind != Kind::kDict || items.size() % 2 == 0));
    top()->items.insert(top()->items.end(), items.begin(), items.end());
    return true;
  }

  // Picklers number from 0 or 1 upwards, so a slot far ahead is damage.
  bool remember(std::size_t slot) {
    require(slot <= values_.size());
    if (slot >= memo_.size()) memo_.resize(slot + 1);
    memo_[slot] = top();
    return true;
  }

  bool recall(std::size_t slot) {
    require(slot < memo_.size() && memo_[slot] != nullptr);
    stack_.push_back(memo_[slot]);
    return true;
  }

  std::string_view bytes_;
  std::size_t at_ = 0;
  Pickle::IsKnown is_known_;
  std::deque<PickleValue>& values_;
  std::vector<PickleValue*> stack_;
  std::vector<std::size_t> marks_;
  std::vector<PickleValue*> memo_;
};

}  // namespace

Pickle::Pickle(std::string_view bytes, IsKnown is_known) {
  Unpickler unpickler(bytes, is_known, values_);
  root_ = unpickler.run();
  rest_ = unpickler.rest();
}

}  // namespace embcache::bench::tensors
