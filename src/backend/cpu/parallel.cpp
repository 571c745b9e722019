#include "backend/cpu/parallel.hpp"

#include <omp.h>
#include <oneapi/dnnl/dnnl.h>

namespace gpubench::cpu {

int thread_count() { return omp_get_max_threads(); }

bool has_avx2() {
#ifdef __x86_64__
  static const bool found = (dnnl_get_effective_cpu_isa() & dnnl_cpu_isa_avx2) == dnnl_cpu_isa_avx2 &&
                            __builtin_cpu_supports("fma") && __builtin_cpu_supports("f16c");
  return found;
#else
  return false;
#endif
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
