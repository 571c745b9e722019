// A bare MPI_Allreduce loop. For each size in bytes on the command line, prints the median seconds of one sum of
// floats, on the slowest rank.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { kSamples = 41, kHugePage = 2 << 20, kStagger = 1024 };
static const double kSampleSeconds = 0.02;

static double time_calls(const float* x, float* sum, int count, long calls) {
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  for (long call = 0; call < calls; ++call) MPI_Allreduce(x, sum, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  double seconds = MPI_Wtime() - start;
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return seconds;
}

static int ascending(const void* a, const void* b) {
  const double left = *(const double*)a, right = *(const double*)b;
  return (left > right) - (left < right);
}

// The buffers lie as gpubench's do, since where they lie changes the time by more than the 10% in question.
static double median_seconds(int count) {
  const size_t bytes = kStagger + 2 * sizeof(float) * count;
  void* block = NULL;
  if (posix_memalign(&block, kHugePage, bytes) != 0) MPI_Abort(MPI_COMM_WORLD, 1);
  if (bytes >= kHugePage) madvise(block, bytes, MADV_HUGEPAGE);
  float* x = (float*)((char*)block + kStagger);
  float* sum = x + count;
  for (int i = 0; i < count; ++i) x[i] = (float)(i % 1000) / 999;

  long calls = 1;
  time_calls(x, sum, count, calls);
  while (time_calls(x, sum, count, calls) < kSampleSeconds) calls *= 2;
  double samples[kSamples];
  for (int i = 0; i < kSamples; ++i) samples[i] = time_calls(x, sum, count, calls) / (double)calls;
  qsort(samples, kSamples, sizeof *samples, ascending);
  free(block);
  return samples[kSamples / 2];
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 1; i < argc; ++i) {
    const double seconds = median_seconds((int)(strtol(argv[i], NULL, 10) / (long)sizeof(float)));
    if (rank == 0) printf("%.9g\n", seconds);
  }
  MPI_Finalize();
  return 0;
}
