#include "results/result_json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "results/result_fields.hpp"
#include "results/result_stream.hpp"

namespace gpubench::results {
namespace {

// Null stands for what is not known, and is left out.
struct Writer {
  io::Json object = io::Json::object();

  template <class T>
  void operator()(const char* key, const T& member) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_same_v<T, std::string>) {
      if (member == T{}) return;
    }
    io::Json value = write(member);
    if (!value.empty()) object[key] = std::move(value);
  }
  void always(const char* key, const auto& member) { object[key] = write(member); }
  void needed(const char* key, const auto& member) { always(key, member); }

  static io::Json write(bool value) { return value; }
  static io::Json write(int value) { return value; }
  static io::Json write(std::int64_t value) { return value; }
  static io::Json write(double value) { return std::isfinite(value) ? io::json_number(value) : io::Json(); }
  static io::Json write(const std::string& value) { return value; }
  template <NamedEnum Enum>
  static io::Json write(const Enum& value) {
    return name_of(value);
  }
  template <class T>
  static io::Json write(const WarningList<const std::vector<Warning>, T>& list) {
    io::Json items = io::Json::array();
    for (const Warning& warning : list.warnings) items.push_back(write(warning.*list.member));
    return items;
  }
  static io::Json write(const Value& value) {
    return std::visit([](const auto& held) { return io::Json(held); }, value);
  }
  static io::Json write(Capability<const int> capability) {
    return capability.value == 0 ? io::Json()
                                 : io::Json(fmt::format("{}.{}", capability.value / 10, capability.value % 10));
  }
  static io::Json write(const Params& params) { return write_members(params.entries()); }
  static io::Json write(const std::array<double, 2>& pair) { return io::Json::array({pair[0], pair[1]}); }

  template <class T, class Less>
  static io::Json write(const std::map<std::string, T, Less>& members) {
    return write_members(members);
  }
  template <class T>
  static io::Json write(const std::optional<T>& value) {
    return value ? write(*value) : io::Json();
  }
  template <class T>
  static io::Json write(const std::vector<T>& items) {
    io::Json list = io::Json::array();
    for (const T& item : items) list.push_back(write(item));
    return list;
  }
  template <class Record>
  static io::Json write(const Record& record) {
    Writer writer;
    writer.object.get_ref<io::Json::object_t&>().reserve(std::is_same_v<Record, Result> ? 20 : 6);
    fields(writer, record);
    return std::move(writer.object);
  }

  static io::Json write_members(const auto& members) {
    Writer writer;
    for (const auto& [key, member] : members) {
      if (io::Json value = write(member); !value.is_null()) writer.object[key] = std::move(value);
    }
    return std::move(writer.object);
  }
};

// A value and the way to it, which is spelled out only for an error.
struct Reader {
  const io::Json& json;
  const Reader* parent = nullptr;
  std::string_view key;
  std::size_t index = 0;

  std::string place() const {
    if (parent == nullptr) return "";
    const std::string outer = parent->place();
    return key.empty() ? fmt::format("{}[{}]", outer, index)
                       : fmt::format("{}{}{}", outer, outer.empty() ? "" : ".", key);
  }
  void expect(bool holds, std::string_view what) const {
    if (!holds) throw BadInput(fmt::format("{} must be {}, not {:.40}", place(), what, io::json_line(json)));
  }

  bool operator()(const char* name, auto& member) const {
    const auto found = json.find(name);
    if (found == json.end() || found->is_null()) return false;
    Reader{*found, this, name}.read(member);
    return true;
  }
  void always(const char* name, auto& member) const { (*this)(name, member); }
  void needed(const char* name, auto& member) const {
    if (!(*this)(name, member)) throw BadInput(Reader{json, this, name}.place() + " is missing");
  }

  void read(bool& value) const {
    expect(json.is_boolean(), "true or false");
    value = json.get<bool>();
  }
  void read(std::string& value) const {
    expect(json.is_string(), "text");
    value = json.get<std::string>();
  }
  void read(double& value) const {
    if (json.is_number()) {
      value = json.get<double>();
      return;
    }
    const auto number = json.is_string() ? io::parse_number(json.get_ref<const std::string&>()) : std::nullopt;
    expect(number.has_value(), "a number");
    value = *number;
  }
  template <std::signed_integral Int>
  void read(Int& value) const {
    double number = 0;
    read(number);
    expect(number >= 0 && number == std::trunc(number) && number < static_cast<double>(std::numeric_limits<Int>::max()),
           "a whole number, zero or more");
    value = json.is_number_integer() ? json.get<Int>() : static_cast<Int>(number);
  }
  template <NamedEnum Enum>
  void read(Enum& value) const {
    std::string name;
    read(name);
    const auto names = names_of(Enum{});
    auto found = std::ranges::find(names, std::string_view(name));
    if (found == names.end()) found = std::ranges::find(names, io::loose_name(name), io::loose_name);
    if (found != names.end()) {
      value = static_cast<Enum>(found - names.begin());
    } else if constexpr (std::is_same_v<Enum, Cause>) {  // Later versions may add to these lists.
      value = Cause::error;
    } else if constexpr (std::is_same_v<Enum, Blame>) {
      value = Blame::unclear;
    } else if constexpr (requires { Enum::other; }) {
      value = Enum::other;
    } else {
      expect(false, fmt::format("{} or {}", io::joined({names.begin(), names.end() - 1}), names.back()));
    }
  }
  template <class T>
  void read(WarningList<std::vector<Warning>, T>& list) const {
    std::vector<T> items;
    read(items);
    list.warnings.resize(std::max(list.warnings.size(), items.size()));
    for (std::size_t i = 0; i < items.size(); ++i) list.warnings[i].*list.member = std::move(items[i]);
  }
  void read(Capability<int> capability) const {
    double number = 0;
    read(number);
    expect(number > 0 && number < 100, "a version such as \"8.6\"");
    capability.value = static_cast<int>(std::lround(number * 10));
  }
  void read(Value& value) const {
    expect(json.is_primitive() && !json.is_null(), "a number, text, true or false");
    if (json.is_boolean()) value = json.get<bool>();
    if (json.is_string()) value = json.get<std::string>();
    if (json.is_number_integer()) value = json.get<std::int64_t>();
    if (json.is_number_float()) value = json.get<double>();
  }
  void read(Params& params) const {
    read_members<Value>([&](const std::string& name, Value value) { params.set(name, std::move(value)); });
  }
  void read(std::array<double, 2>& pair) const {
    std::vector<double> ends;
    read(ends);
    expect(ends.size() == 2 && ends[0] <= ends[1], "[low, high]");
    pair = {ends[0], ends[1]};
  }

  template <class T, class Less>
  void read(std::map<std::string, T, Less>& members) const {
    read_members<T>([&](const std::string& name, T value) { members[name] = std::move(value); });
  }
  template <class T>
  void read(std::optional<T>& value) const {
    read(value.emplace());
  }
  template <class T>
  void read(std::vector<T>& items) const {
    expect(json.is_array(), "a list");
    for (const io::Json& item : json) {
      const Reader reader{item, this, {}, items.size()};
      if constexpr (std::is_same_v<T, double>) {
        if (item.is_null()) {  // JSON's spelling of a loss that was NaN.
          items.push_back(std::nan(""));
          continue;
        }
      }
      reader.read(items.emplace_back());
    }
  }
  template <class Record>
  void read(Record& record) const {
    expect(json.is_object(), "an object");
    fields(*this, record);
  }

  template <class T>
  void read_members(const auto& keep) const {
    expect(json.is_object(), "an object");
    for (const auto& [name, member] : json.get_ref<const io::Json::object_t&>()) {
      if (member.is_null()) continue;
      T value{};
      Reader{member, this, name}.read(value);
      keep(name, std::move(value));
    }
  }
};

}  // namespace

template <class T>
io::Json encode(const T& value) {
  return Writer::write(value);
}

template <class T>
T decode(const io::Json& json) {
  T value;
  Reader{json}.read(value);
  return value;
}

std::optional<ResultFile> decode_plain_file(const std::string& text, std::string_view format, int version,
                                            Detail detail) {
  ResultFile file;
  std::string its_format;
  int its_version = 0;
  try {
    ResultStream<Reader>(text, detail).read_whole([&](auto& field) {
      field("format", its_format);
      field("version", its_version);
      fields(field, file);
    });
  } catch (const BadInput&) {
    return std::nullopt;
  }
  if (its_format != format || its_version != version) return std::nullopt;
  return file;
}

template io::Json encode(const ResultFile&);
template io::Json encode(const Result&);
template io::Json encode(const Params&);
template io::Json encode(const PlanId&);
template io::Json encode(const Telemetry&);
template io::Json encode(const DeviceInfo&);
template io::Json encode(const HostInfo&);
template io::Json encode(const BuildInfo&);
template ResultFile decode(const io::Json&);
template Result decode(const io::Json&);
template Params decode(const io::Json&);
template PlanId decode(const io::Json&);
template Telemetry decode(const io::Json&);
template DeviceInfo decode(const io::Json&);
template HostInfo decode(const io::Json&);
template BuildInfo decode(const io::Json&);

}  // namespace gpubench::results
