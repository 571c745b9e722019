#include "system/mpi_api.hpp"

#include <gtest/gtest.h>

#define OMPI_SKIP_MPICXX
#if __has_include(<mpi.h>)
#include <mpi.h>
#endif

#ifdef OPEN_MPI
#include <cstddef>
#include <type_traits>

#include "tests/support/process.hpp"

namespace gpubench::system::mpi {
namespace {

// How a type of the real header is spelled in ours.
template <class T>
struct Ours {
  using Type = T;
};
template <class T>
struct Ours<T*> {
  using Type = typename Ours<T>::Type*;
};
#define SPELLED(real, ours) \
  template <>               \
  struct Ours<real> {       \
    using Type = ours;      \
  }
SPELLED(MPI_Comm, Comm);
SPELLED(MPI_Datatype, Datatype);
SPELLED(MPI_Errhandler, Errhandler);
SPELLED(MPI_Group, Group);
SPELLED(MPI_Info, Info);
SPELLED(MPI_Op, Operation);
SPELLED(MPI_Request, Request);
SPELLED(MPI_Status, Envelope);
SPELLED(const MPI_Status, const Envelope);
template <class... Params>
struct Ours<int(Params...)> {
  using Type = int(typename Ours<Params>::Type...);
};

TEST(MpiApi, CallsMatchTheRealHeader) {
#define CHECK_CALL(name, ...) \
  EXPECT_TRUE((std::is_same_v<Ours<decltype(::name)>::Type*, decltype(Api::name)>)) << #name;
  GPUBENCH_MPI_CALLS(CHECK_CALL)
}

// They are only read as text, since the library is not linked.
TEST(MpiApi, HandlesAreTheSymbolsThatTheRealHeaderNames) {
#define TEXT_OF(...) #__VA_ARGS__
#define CHECK_HANDLE(Kind, name, macro)                             \
  EXPECT_TRUE((std::is_same_v<Ours<decltype(macro)>::Type, Kind>)); \
  EXPECT_CONTAINS(TEXT_OF(macro), "ompi_mpi_" #name ")");
  GPUBENCH_MPI_HANDLES(CHECK_HANDLE)
}

TEST(MpiApi, ConstantsAndStructsMatchTheRealHeader) {
  EXPECT_EQ(kSuccess, MPI_SUCCESS);
  EXPECT_EQ(kThreadMultiple, MPI_THREAD_MULTIPLE);
  EXPECT_EQ(kAnySource, MPI_ANY_SOURCE);
  EXPECT_EQ(kCommTypeShared, MPI_COMM_TYPE_SHARED);
  EXPECT_EQ(kInPlace, MPI_IN_PLACE);
  EXPECT_GE(kMaxText, MPI_MAX_ERROR_STRING);
  EXPECT_GE(kMaxText, MPI_MAX_LIBRARY_VERSION_STRING);
  EXPECT_EQ(sizeof(Envelope), sizeof(MPI_Status));
  EXPECT_EQ(offsetof(Envelope, source), offsetof(MPI_Status, MPI_SOURCE));
}

}  // namespace
}  // namespace gpubench::system::mpi

#else

TEST(MpiApi, CallsMatchTheRealHeader) { GTEST_SKIP() << "Open MPI's mpi.h is not installed"; }

#endif
