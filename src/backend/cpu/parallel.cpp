#include "backend/cpu/parallel.hpp"

#include <omp.h>
#include <oneapi/dnnl/dnnl.h>

namespace gpubench::cpu {

int thread_count() { return omp_get_max_threads(); }

bool has([[maybe_unused]] InstructionSet set) {
#ifdef __x86_64__
  static const int found = __builtin_cpu_supports("fma") && __builtin_cpu_supports("f16c")
                               ? dnnl_get_effective_cpu_isa()
                               : dnnl_cpu_isa_sse41;
  const auto covers = [](int wanted) { return (found & wanted) == wanted; };
  switch (set) {
    case InstructionSet::avx2: return covers(dnnl_cpu_isa_avx2);
    case InstructionSet::avx_vnni: return covers(dnnl_cpu_isa_avx2_vnni);
    case InstructionSet::avx512: return covers(dnnl_cpu_isa_avx512_core);
    case InstructionSet::avx512_vnni: return covers(dnnl_cpu_isa_avx512_core_vnni);
    case InstructionSet::avx512_bf16: return covers(dnnl_cpu_isa_avx512_core_bf16);
  }
#endif
  return false;
}

void split_over_threads(std::int64_t count, std::int64_t grain, const std::function<void(int, Range)>& body) {
  const std::int64_t grains = divide_up(count, grain);
  const int parts = static_cast<int>(std::min<std::int64_t>(grains, thread_count()));
  if (parts <= 1) return body(0, {0, count});
    // Always the whole team: resizing it between loops makes the runtime end and start threads.
#pragma omp parallel for schedule(static)
  for (int part = 0; part < parts; ++part) {
    body(part, {grains * part / parts * grain, std::min(grains * (part + 1) / parts * grain, count)});
  }
}

}  // namespace gpubench::cpu
