#include "process/messages.hpp"

#include <cstring>
#include <nlohmann/json.hpp>
#include <type_traits>
#include <utility>

#include "results/result_json.hpp"

namespace gpubench::process {
namespace {

// Writes or reads, so that each message lists its fields once.
class Archive {
 public:
  explicit Archive(std::string to_read = "") : bytes(std::move(to_read)), reading_(!bytes.empty()) {}

  std::string bytes;

  template <class... T>
  void operator()(T&... values) {
    (transfer(values), ...);
  }

 private:
  void raw(void* data, std::size_t size) {
    if (!reading_) {
      bytes.append(static_cast<const char*>(data), size);
    } else if (bytes.copy(static_cast<char*>(data), size, std::exchange(read_, read_ + size)) != size) {
      throw std::runtime_error("a message between processes was cut short");
    }
  }
  std::size_t count(std::size_t written) {
    raw(&written, sizeof written);
    return written;
  }

  // The parts of a result file go as they are saved. MessagePack, since text need not be UTF-8.
  template <class T>
  void record(T& value) {
    std::string packed;
    if (!reading_) io::Json::to_msgpack(results::encode(value), packed);
    transfer(packed);
    if (reading_) value = results::decode<T>(io::Json::from_msgpack(packed));
  }
  void transfer(results::ResultFile& value) { record(value); }
  void transfer(Result& value) { record(value); }
  void transfer(DeviceInfo& value) { record(value); }
  void transfer(Params& value) { record(value); }

  void transfer(std::string& text) {
    text.resize(count(text.size()));
    raw(text.data(), text.size());
  }
  template <class T>
  void transfer(std::vector<T>& items) {
    items.resize(count(items.size()));
    for (T& item : items) transfer(item);
  }
  template <class T>
  void transfer(std::optional<T>& value) {
    if (count(value ? 1 : 0) != 0) transfer(value ? *value : value.emplace());
  }
  template <class... T>
  void transfer(std::variant<T...>& message) {
    const std::size_t index = count(message.index());
    std::size_t each = 0;
    ((each++ == index ? transfer(reading_ ? message.template emplace<T>() : std::get<T>(message)) : void()), ...);
  }
  void transfer(Facts& facts) {
    std::vector<std::pair<std::string, Params>> entries(facts.begin(), facts.end());
    entries.resize(count(entries.size()));
    for (auto& [subject, params] : entries) (*this)(subject, params);
    facts = {entries.begin(), entries.end()};
  }

  // Each binding must name every field, so a field that is added and not sent does not compile.
#define GPUBENCH_FIELDS(Type, ...)                                        \
  void transfer(Type& message) { /* NOLINT(bugprone-macro-parentheses) */ \
    auto& [__VA_ARGS__] = message;                                        \
    (*this)(__VA_ARGS__);                                                 \
  }
  GPUBENCH_FIELDS(Case, workload, params, path, id, words, ranks)
  GPUBENCH_FIELDS(PlanId, op, name, library)
  GPUBENCH_FIELDS(Survey, scheme, devices, problem, driver_version, api_version, libraries, facts)
  GPUBENCH_FIELDS(Survey::Device, info, problem, named_only)
  GPUBENCH_FIELDS(Survey::Library, name, version, path, problem)
  GPUBENCH_FIELDS(SurveyDriver, scheme, libraries)
  GPUBENCH_FIELDS(ReadFacts, devices)
  GPUBENCH_FIELDS(Examine, devices, probe_cards, probe_host, data_dir, expected_card, max_temperature)
  GPUBENCH_FIELDS(Open, device, max_temperature, sharers, own_series)
  GPUBENCH_FIELDS(Unusable, why)
  GPUBENCH_FIELDS(RunCase, benchmark, names, rank, concurrent, on_host, profile, excluded_plan, devices,
                  max_temperature, llama_bench, scratch_model)
  GPUBENCH_FIELDS(Finished, result, poisoned, log)
  GPUBENCH_FIELDS(Heartbeat, stage, advice)
  GPUBENCH_FIELDS(RunningPlan, plan)
  GPUBENCH_FIELDS(PartialResult, result)
  GPUBENCH_FIELDS(Gather, mine)
  GPUBENCH_FIELDS(Gathered, by_rank)
  GPUBENCH_FIELDS(Failure, cause, why)
  GPUBENCH_FIELDS(Ping, number, timeout, last, kill, exit, requests)
  GPUBENCH_FIELDS(Pong, number, waiting, signalled, gave_up, replies)
  GPUBENCH_FIELDS(RankView, first_on_host, devices, problem, visible_cards, processors, cpu_quota, threads_given)
#undef GPUBENCH_FIELDS

  template <class T>
  requires std::is_trivially_copyable_v<T>
  void transfer(T& value) {
    if constexpr (!std::is_empty_v<T>) raw(&value, sizeof value);
  }

  bool reading_;
  std::size_t read_ = 0;
};

}  // namespace

template <class T>
std::string serialize(T message) {
  Archive archive;
  archive(message);
  return std::move(archive.bytes);
}

template <class T>
T deserialize(std::string bytes) {
  T message;
  Archive{std::move(bytes)}(message);
  return message;
}

template std::string serialize(Request);
template std::string serialize(Reply);
template std::string serialize(Ping);
template std::string serialize(Pong);
template std::string serialize(RankView);
template Request deserialize(std::string);
template Reply deserialize(std::string);
template Ping deserialize(std::string);
template Pong deserialize(std::string);
template RankView deserialize(std::string);

}  // namespace gpubench::process
