// --filter and `pattern`: they mean what they mean to regcomp and std::regex, and end within their limits.
#include "io/regex.hpp"

#include <gtest/gtest.h>
#include <regex.h>
#include <sys/resource.h>

#include <algorithm>
#include <ctime>
#include <iterator>
#include <random>
#include <regex>
#include <sstream>

#include "gpubench/errors.hpp"
#include "io/filter.hpp"
#include "tests/support/process.hpp"
#include "tools/output.hpp"
#include "tools/pattern.hpp"

namespace gpubench::testing {
namespace {

using Pieces = std::vector<std::string>;
using tools::last_capture;

class Random {
 public:
  std::string joined(const Pieces& pieces, unsigned most) {
    std::string text;
    for (auto left = 1 + engine_() % most; left > 0; --left) text += pieces[engine_() % pieces.size()];
    return text;
  }

 private:
  std::mt19937 engine_{13};
};

Pieces words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

template <class Call>
std::string refusal(const Call& call) {
  try {
    call();
    return "";
  } catch (const BadInput& error) {
    return error.what();
  }
}

double seconds_since(std::clock_t start) { return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC; }

TEST(Filter, AgreesWithRegcomp) {
  const Pieces syntax = words_of(
      R"x(a a b B 1 - = , _ . . * * + ? | ( ( ) ) (a|b) (a*) () ^ $ { } {2} {1,} {,2} {1,2} {,} {0} ] \. \\ \( \{ \A \Q \w )x"
      R"x(\W \s \S \b \B \< \> \` \' \d \0 [ab] [^a] []a] [^]a] [a\] [\w] [a-] [--1] [A-z] [_-~] [+-a] [b-a] [[:upper:]] )x"
      R"x([^[:lower:]] [[:digit:]-] [[:punct:]] [[:nope:]] [[.-.]a] [[=a=]] [:a:] [[a] (?: (*F) # )x"
      "\xC3\xA9 \xFF");
  const Pieces letters = {"a", "a", "A", "b", "1", "0", "-", "=", ",", "_", " ", ".", "\\", "]", ")", "q", "\xC3\xA9"};
  Random random;
  int passed = 0, failed = 0, refused = 0;
  for (int round = 0; round < 6000; ++round) {
    const std::string pattern = random.joined(syntax, 5);
    std::string posix = pattern;
    for (std::size_t at = 0; (at = posix.find("\\d")) != std::string::npos;) posix.replace(at, 2, "[0-9]");
    regex_t theirs;
    const bool valid = regcomp(&theirs, posix.c_str(), REG_EXTENDED | REG_ICASE | REG_NOSUB) == 0;
    const std::string cause = refusal([&] { return io::IdFilter(pattern); });
    EXPECT_EQ(cause.empty(), valid) << pattern << ": " << cause;
    refused += valid ? 0 : 1;
    if (!valid || !cause.empty()) continue;
    const io::IdFilter ours(pattern);
    for (int i = 0; i < 12; ++i) {
      const std::string id = random.joined(letters, 6);
      const bool expected = regexec(&theirs, id.c_str(), 0, nullptr, 0) == 0;
      EXPECT_EQ(ours.passes(id), expected) << pattern << " in " << id;
      ++(expected ? passed : failed);
    }
    regfree(&theirs);
  }
  EXPECT_GT(std::min({passed, failed, refused}), 1000);
}

TEST(Filter, BackReferencesIgnoreCase) {
  EXPECT_TRUE(io::IdFilter(R"(m=(\w+),n=\1,)").passes("gemm/m=4k,n=4K,k=1"));
  EXPECT_FALSE(io::IdFilter(R"(m=(\w+),n=\1,)").passes("gemm/m=4k,n=8k,k=1"));
  EXPECT_TRUE(io::IdFilter(R"((a)\10)").passes("aa0"));
  EXPECT_THROW(io::IdFilter(R"((a\1))"), BadInput);
  EXPECT_TRUE(io::IdFilter("").passes(""));
}

TEST(Filter, NestedRepeatsAndLongListsStayUsable) {
  const std::string id = "infer/batch=32,dtype=fp16,layout=nhwc,model=resnet50,concurrent=true";
  for (const char* pattern : {"(.*)*[#%]", "(.+.+)+[#%]", ".*.*.*.*.*.*.*.*.*[#%]", "([a-z0-9=,/]+,?)*[#%]"})
    EXPECT_FALSE(io::IdFilter(pattern).passes(id)) << pattern;
  std::string list;
  for (int i = 0; i < 300; ++i) list += id + std::to_string(i) + "|";
  EXPECT_TRUE(io::IdFilter("^(" + list + id + ")$").passes(id));
}

// regcomp takes gigabytes for such counts.
TEST(Filter, LargeCountsTakeLittleMemory) {
  const auto peak_mib = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss / 1024;
  };
  const long before = peak_mib();
  EXPECT_TRUE(io::IdFilter("m{1,32767}").passes("gemm"));
  EXPECT_CONTAINS(refusal([] { return io::IdFilter("((a{1,255}){1,255}){1,255}"); }), "too large");
  EXPECT_CONTAINS(refusal([] { return io::IdFilter("a" + std::string(1 << 20, '*')); }), "too large");
  EXPECT_CONTAINS(refusal([] { return io::IdFilter(std::string(50'000, '(') + std::string(50'000, ')')); }), "nested");
  EXPECT_LT(peak_mib() - before, 32);
}

TEST(Filter, EndlessBacktrackingIsRefused) {
  const std::string cause = refusal([] { return io::IdFilter(R"((.*)*\1[#%])").passes(std::string(60, 'a')); });
  EXPECT_CONTAINS(cause, R"(the filter '(.*)*\1[#%]' )");
  EXPECT_CONTAINS(cause, "start it with fixed text");
}

TEST(Filter, TheTimeLimitCoversAllIdsTogether) {
  io::Regex regex("(.*)*[#%]", io::RegexSyntax::posix, 0.05);
  const auto search_many = [&] {
    for (int i = 0; i < 1'000'000; ++i) regex.is_found_in("gemm/dtype=fp16");
  };
  EXPECT_THROW(search_many(), io::RegexLimit);
}

TEST(Pattern, AgreesWithStdRegex) {
  const Pieces syntax = words_of(
      R"x(a a a b 1 - . . \d \d \w \S * + + ? *? +? ?? ++ | ^ $ { } ] {2} {1,} {,2} {1,2} {1,2}? {0} (?:a|1) (?:\w\s) )x"
      R"x((?=a) (?!\d) (?<=a) (?i) \1 \2 \D \s \W \b \B \n \r \t \v \0 \x61 \x6 \u0061 \u00e9 \cb \h \A \z \K \Q \e \R \N )x"
      R"x(\< \. \\ [] [^] []a] [^a] [\s\S] [^\s\S] [\d.] [\d-] [\d-a] [a-b-1] [+--] [b-a] [\b] [\]] [\B] [^\D] [^\W1] [\v] )x"
      R"x([[:alpha:]] [[:D:]] [[:nope:]] [[.a.]] [[=a=]] [:a:] [[a] [\x80-\xff] # )x"
      "\xC3\xA9 \xFF");
  const Pieces letters = {"a",  "a",    "a",  "A",  "b",  "1", "1", "-", " ",    ".",    "\n",
                          "\r", "\r\n", "\t", "\v", "\b", "h", "]", "<", "\xC3", "\xA9", {'\0'}};
  Random random;
  int found = 0, missed = 0, refused = 0;
  for (int round = 0; round < 4000; ++round) {
    std::string pattern = round % 2 == 0 ? random.joined(syntax, 2) : "";
    pattern += "(" + random.joined(syntax, 3) + ")";
    if (round % 3 == 0) pattern += random.joined(syntax, 2);
    std::optional<std::regex> theirs;
    try {
      theirs.emplace(pattern, std::regex::ECMAScript | std::regex::multiline);
    } catch (const std::regex_error&) {
      ++refused;
    }
    const std::string cause = refusal([&] { tools::require_pattern(pattern); });
    EXPECT_EQ(cause.empty(), theirs.has_value()) << pattern << ": " << cause;
    for (int i = 0; i < 8 && theirs && cause.empty(); ++i) {
      const std::string text = tools::plain_text(random.joined(letters, 10));
      std::optional<std::string> expected;
      for (std::sregex_iterator match(text.begin(), text.end(), *theirs), end; match != end; ++match) {
        if ((*match)[1].length() > 0) expected = (*match)[1];
      }
      EXPECT_EQ(last_capture(text, pattern), expected) << pattern << " in " << ::testing::PrintToString(text);
      ++(expected ? found : missed);
    }
  }
  EXPECT_GT(std::min({found, missed, refused}), 1000);
}

TEST(Pattern, NeitherItNorAMatchHasToBeShort) {
  const std::string filler(1 << 20, 'x');
  EXPECT_EQ(last_capture("start\n" + filler + "\ngot 5\n", R"(start[^]*?got (\d))"), "5");
  EXPECT_EQ(last_capture(filler.substr(0, 2000) + "7", filler.substr(0, 2000) + R"((\d))"), "7");
  for (const char* pattern : {R"(.*got (\d))", R"([\s\S]*got (\d))"})
    EXPECT_EQ(last_capture("got 5\n" + filler + "t", pattern), "5") << pattern;
}

TEST(Pattern, TheTimeoutCoversTheWholeOutput) {
  std::string lines;
  for (int i = 0; i < 100'000; ++i) lines += "111111111111111 s\n";
  // One endless attempt; many that are each far below the match limit; and long scans, which that limit does not count.
  const std::vector<std::pair<std::string, std::string>> searches = {{std::string(60, '1') + " s", R"(((?:\d+)+)s)"},
                                                                     {lines, R"(((?:\d+)+)s)"},
                                                                     {std::string(8 << 20, '1'), R"((\d+)[a-z])"}};
  for (const auto& search : searches) {
    const std::clock_t start = std::clock();
    EXPECT_CONTAINS(refusal([&] { last_capture(search.first, search.second, 0.05); }), "takes more than 0.05 s");
    EXPECT_LT(seconds_since(start), 1);
  }
}

TEST(Pattern, MemoryIsLimited) {
  EXPECT_CONTAINS(refusal([] { last_capture(std::string(8 << 20, 'x'), R"((?:x|y)*(\d|$))"); }), "more than 128 MiB");
}

}  // namespace
}  // namespace gpubench::testing
