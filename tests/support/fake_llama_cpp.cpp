#include "tests/support/fake_llama_cpp.hpp"

#include "io/text.hpp"

namespace gpubench::testing {
namespace {

// It starts in its own folder.
constexpr const char* kScript = R"sh(#!/bin/sh
PATH=/usr/bin:/bin
case $1 in
  --list-devices) [ "$FAKE_DEVICES" != old ] && echo "Available devices:" && echo "$FAKE_DEVICES"; exit ;;
  --version) echo "version: 0.4.0 (build 77, commit abc1234)" >&2; exit ;;
esac
model=$2 d=0
shift 2
echo "$model" >>paths
echo "$* cards=$CUDA_VISIBLE_DEVICES" >>calls
cp "$model" model
for word; do
  case $option in -p | -n | -d | -r | -ngl | -npp | -ntg | -npl) eval "${option#-}=$word" ;; esac
  option=$word
done
eval "$FAKE_BEFORE"
seconds=9 # The first row is a warm-up.
for pl in $(echo "$npl" | tr , ' '); do
  echo '{"pp": '$npp', "tg": '$ntg', "pl": '$pl', "t_pp": '$seconds', "t_tg": '$seconds', "flash_attn": 1}'
  seconds=0.25
done
[ -n "$npl" ] || echo '{"build_commit": "abc1234", "build_number": 77, "backends": "'${FAKE_BACKEND:-CPU}'",' \
  '"gpu_info": "'${FAKE_BACKEND:+card}'", "model_filename": "'"$model"'", "model_n_params": 1000, "n_gpu_layers": '$ngl',' \
  '"flash_attn": true, "n_prompt": '$p', "n_gen": '$n', "n_depth": '$d', "avg_ts": 1,' \
  '"samples_ns": ['$(yes 250000000 | head -n $r | paste -sd,)']}'
)sh";

std::vector<std::string> lines_of(const std::string& text) {
  return text.empty() ? std::vector<std::string>() : io::split(io::trimmed(text), '\n');
}

}  // namespace

FakeLlamaCpp::FakeLlamaCpp() {
  for (const char* name : {"bin/llama-bench", "bin/llama-batched-bench"})
    std::filesystem::permissions(folder_.write(name, kScript), std::filesystem::perms::owner_all);
}

std::vector<std::string> FakeLlamaCpp::calls() const { return lines_of(folder_.read("bin/calls")); }
std::vector<std::string> FakeLlamaCpp::model_paths() const { return lines_of(folder_.read("bin/paths")); }

}  // namespace gpubench::testing
