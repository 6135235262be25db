// A flag is declared once, with the member of a spec that it sets. Its parsing, its default, its
// help, its sweeps and its place in a result's config follow.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "bench/flags/arguments.h"
#include "bench/spec/config.h"

namespace embcache::bench {

template <typename Spec>
struct Option {
  Parameter parameter;
  std::function<void(Spec&, const Value&)> set;
  // Empty where it is unset, or does not apply.
  std::function<std::optional<Value>(const Spec&)> get;
};

template <typename Spec>
using Options = std::vector<Option<Spec>>;

// How a member of type T is held in a Value.
template <typename T>
struct Held {
  static constexpr bool kIsWhole = std::is_integral_v<T> && !std::is_same_v<T, bool>;
  using Type = std::conditional_t<kIsWhole, std::int64_t, T>;
  static constexpr Kind kKind = kIsWhole                         ? Kind::kInteger
                                : std::is_same_v<T, bool>        ? Kind::kSwitch
                                : std::is_same_v<T, double>      ? Kind::kReal
                                : std::is_same_v<T, std::string> ? Kind::kText
                                                                 : Kind::kFiles;

  static T from(const Value& value) { return static_cast<T>(std::get<Type>(value)); }
  static std::optional<Value> to(const T& member) {
    if constexpr (!std::is_arithmetic_v<T>) {
      if (member.empty()) return std::nullopt;
    }
    return Value(static_cast<Type>(member));
  }
};

template <typename T>
struct Held<std::optional<T>> : Held<T> {
  static std::optional<Value> to(const std::optional<T>& member) {
    return member ? Held<T>::to(*member) : std::nullopt;
  }
};

// A number, a switch, a text or files. Its default is the member's.
template <typename Spec, typename T>
Option<Spec> option(const char* name, T Spec::*member, std::string help, double min = 0,
                    double max = 0x1p62) {
  return {
      {name, Held<T>::kKind, as_default(Held<T>::to(Spec().*member)), std::move(help), min, max},
      [member](Spec& spec, const Value& value) { spec.*member = Held<T>::from(value); },
      [member](const Spec& spec) { return Held<T>::to(spec.*member); }};
}

// The same for a number that may be given as 64MiB.
template <typename Spec>
Option<Spec> in_bytes(Option<Spec> option) {
  option.parameter.kind = Kind::kBytes;
  return option;
}

// One of the values in a NameTable, which must outlive it.
template <typename Spec, typename T, typename Table>
Option<Spec> choice(const char* name, T Spec::*member, const Table& names,
                    const std::string& help) {
  const auto get = [member, &names](const Spec& spec) -> std::optional<Value> {
    for (const auto& entry : names.entries) {
      if (spec.*member == entry.value) return std::string(entry.name);
    }
    return std::nullopt;
  };
  return {{.name = name,
           .kind = Kind::kChoice,
           .fallback = as_default(get(Spec())),
           .help = help,
           .choices = names.all()},
          [member, &names](Spec& spec, const Value& value) {
            spec.*member = names[std::get<std::string>(value)];
          },
          get};
}

// Leaves an option out of the config of a spec that it does not apply to.
template <typename Spec, typename Predicate>
Option<Spec> only_if(Predicate applies, Option<Spec> option) {
  option.get = [applies, get = std::move(option.get)](const Spec& spec) {
    return std::invoke(applies, spec) ? get(spec) : std::nullopt;
  };
  return option;
}

// Lists options in order: a spec's own, its base classes', and those of its members.
template <typename Spec>
struct OptionList : Options<Spec> {
  template <typename Base>
  OptionList& add(const Option<Base>& option) {
    this->push_back({option.parameter, option.set, option.get});
    return *this;
  }

  template <typename Base>
  OptionList& add(const Options<Base>& options) {
    for (const Option<Base>& option : options) add(option);
    return *this;
  }

  template <typename Part>
  OptionList& add(std::type_identity_t<Part Spec::*> part, const Options<Part>& options) {
    for (const Option<Part>& option : options) add(part, option);
    return *this;
  }

  template <typename Part>
  OptionList& add(std::type_identity_t<Part Spec::*> part, const Option<Part>& option) {
    this->push_back(
        {option.parameter,
         [part, set = option.set](Spec& spec, const Value& value) { set(spec.*part, value); },
         [part, get = option.get](const Spec& spec) { return get(spec.*part); }});
    return *this;
  }
};

template <typename Spec>
Parameters parameters_of(const Options<Spec>& options) {
  Parameters parameters;
  parameters.reserve(options.size());
  for (const Option<Spec>& option : options) parameters.push_back(option.parameter);
  return parameters;
}

// The product of the values that were given, over `start`. The first option changes slowest.
template <typename Spec>
std::vector<Spec> sweep(const Options<Spec>& options, const Arguments& arguments, Spec start = {}) {
  std::vector<Spec> specs = {std::move(start)};
  for (const Option<Spec>& option : options) {
    if (!arguments.contains(option.parameter.name)) continue;
    const std::vector<Value> values = values_of(option.parameter, arguments);
    check_sweep_size(specs.size() * values.size());
    for (const Spec& spec : std::exchange(specs, {})) {
      for (const Value& value : values) {
        option.set(specs.emplace_back(spec), value);
        if constexpr (requires { spec.named_by; }) {
          if (values.size() > 1) specs.back().named_by.push_back(option.parameter.name);
        }
      }
    }
  }
  return specs;
}

template <typename Spec>
void write_config(const Options<Spec>& options, const Spec& spec, Config& config) {
  for (const Option<Spec>& option : options) {
    if (std::optional<Value> value = option.get(spec)) {
      config.set(option.parameter.name, std::move(*value));
    }
  }
}

}  // namespace embcache::bench
