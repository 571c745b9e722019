#include "io/regex.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/format.h>
#include <pcre2.h>

#include <array>
#include <cstdint>
#include <ctime>
#include <new>
#include <vector>

namespace gpubench::io {
namespace {

constexpr std::uint32_t kMatchLimit = 40'000'000;  // Enough to step back over the longest output of a program.
constexpr std::uint32_t kHeapLimitMiB = 128;
constexpr std::size_t kDfaWorkspace = 1 << 16;  // Six ints for each state that is active at once.
constexpr std::size_t kWorkPerClockRead = 1024;
constexpr std::size_t kBytesPerWork = 64;

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

template <class T>
Owned<T> owned(T* made, void (*destroy)(T*)) {
  if (made == nullptr) throw std::bad_alloc();
  return {made, destroy};
}

PCRE2_SPTR bytes_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data()); }

std::string message_of(int error) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(error, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

Owned<pcre2_code> compile(const std::string& pattern) {
  const auto context = owned(pcre2_compile_context_create(nullptr), pcre2_compile_context_free);
  pcre2_set_newline(context.get(), PCRE2_NEWLINE_LF);
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code =
      pcre2_compile(bytes_of(pattern), pattern.size(), PCRE2_ALT_CIRCUMFLEX, &error, &offset, context.get());
  if (code == nullptr) throw std::invalid_argument(message_of(error));
  return {code, pcre2_code_free};
}

double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

// PCRE2's match limit starts afresh at each place in the text, and counts a scan of any length as one step. So the
// whole of the work is bounded by time, which is read in the pattern's callouts.
class TimeLimit {
 public:
  explicit TimeLimit(double seconds) : seconds_(seconds) {}

  double seconds() const { return seconds_; }
  void resume() { read_at_ = thread_seconds(); }
  bool is_exceeded() {
    const double before = read_at_;
    resume();
    spent_ += read_at_ - before;
    return spent_ > seconds_;
  }

  static int on_callout(pcre2_callout_block* block, void* data) {
    TimeLimit& limit = *static_cast<TimeLimit*>(data);
    const std::size_t at = block->current_position;
    limit.work_ += 1 + (at > limit.position_ ? at - limit.position_ : 0) / kBytesPerWork;
    limit.position_ = at;
    if (limit.work_ < kWorkPerClockRead) return 0;
    limit.work_ = 0;
    return limit.is_exceeded() ? PCRE2_ERROR_CALLOUT : 0;
  }

 private:
  double seconds_, spent_ = 0, read_at_ = 0;
  std::size_t work_ = 0, position_ = 0;
};

}  // namespace

struct Regex::State {
  Owned<pcre2_code> code;
  TimeLimit time;
  Owned<pcre2_match_context> context = owned(pcre2_match_context_create(nullptr), pcre2_match_context_free);
  Owned<pcre2_match_data> match = owned(pcre2_match_data_create(2, nullptr), pcre2_match_data_free);
  std::vector<int> workspace;

  std::uint32_t info(std::uint32_t what) const {
    std::uint32_t value = 0;
    pcre2_pattern_info(code.get(), what, &value);
    return value;
  }

  bool matched(int status) const {
    if (status >= PCRE2_ERROR_NOMATCH) return status >= 0;
    std::string cause = fmt::format("is too complex ({})", message_of(status));
    if (status == PCRE2_ERROR_CALLOUT) cause = fmt::format("takes more than {:g} s to match", time.seconds());
    if (status == PCRE2_ERROR_MATCHLIMIT) cause = "backtracks too much";
    if (status == PCRE2_ERROR_HEAPLIMIT) cause = fmt::format("takes more than {} MiB to match", kHeapLimitMiB);
    throw RegexLimit(cause + "; start it with fixed text, and repeat single characters rather than groups");
  }

  bool search(std::string_view text, std::size_t from, std::uint32_t options) const {
    return matched(pcre2_match(code.get(), bytes_of(text), text.size(), from, options, match.get(), context.get()));
  }
};

Regex::Regex(std::string_view pattern, RegexSyntax syntax, double seconds)
    : state_(new State{.code = compile(to_pcre2(pattern, syntax)), .time = TimeLimit(seconds), .workspace = {}}) {
  pcre2_set_match_limit(state_->context.get(), kMatchLimit);
  pcre2_set_heap_limit(state_->context.get(), kHeapLimitMiB * 1024);
  pcre2_set_callout(state_->context.get(), TimeLimit::on_callout, &state_->time);
}

Regex::~Regex() = default;

unsigned Regex::groups() const { return state_->info(PCRE2_INFO_CAPTURECOUNT); }

bool Regex::is_found_in(std::string_view text) {
  State& state = *state_;
  state.time.resume();
  bool found = false;
  if (state.info(PCRE2_INFO_BACKREFMAX) > 0) {
    found = state.search(text, 0, 0);
  } else {
    state.workspace.resize(kDfaWorkspace);
    found = state.matched(pcre2_dfa_match(state.code.get(), bytes_of(text), text.size(), 0, PCRE2_DFA_SHORTEST,
                                          state.match.get(), state.context.get(), state.workspace.data(),
                                          state.workspace.size()));
  }
  return state.time.is_exceeded() ? state.matched(PCRE2_ERROR_CALLOUT) : found;
}

std::optional<std::string_view> Regex::last_capture(std::string_view text) {
  state_->time.resume();
  const PCRE2_SIZE* ends = pcre2_get_ovector_pointer(state_->match.get());
  std::optional<std::string_view> last;
  for (bool found = state_->search(text, 0, 0); found;
       found = state_->search(text, ends[1], ends[0] == ends[1] ? PCRE2_NOTEMPTY_ATSTART : 0)) {
    if (groups() > 0 && ends[3] > ends[2]) last = text.substr(ends[2], ends[3] - ends[2]);
  }
  return last;
}

}  // namespace gpubench::io
