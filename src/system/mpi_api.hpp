// The part of Open MPI (libmpi.so.40: versions 3 to 5) that gpubench calls, declared here so that the build needs no
// MPI. tests/system/mpi_api_test.cpp holds all of it against the real header, wherever there is one.
#pragma once

#include <cstddef>

namespace gpubench::system::mpi {

using Comm = struct OpaqueComm*;
using Datatype = struct OpaqueDatatype*;
using Errhandler = struct OpaqueErrhandler*;
using Group = struct OpaqueGroup*;
using Info = struct OpaqueInfo*;
using Operation = struct OpaqueOperation*;
using Request = struct OpaqueRequest*;

struct Envelope {
  int source = 0, tag = 0, error = 0;
  int cancelled = 0;
  std::size_t count = 0;
};

inline constexpr int kSuccess = 0;
inline constexpr int kThreadMultiple = 3;
inline constexpr int kAnySource = -1;
inline constexpr int kCommTypeShared = 0;
inline constexpr int kMaxText = 256;
inline const void* const kInPlace = reinterpret_cast<const void*>(1);

// One line here loads a call and has it checked. All return an error code.
#define GPUBENCH_MPI_CALLS(CALL)                                                                  \
  CALL(MPI_Init_thread, int*, char***, int, int*)                                                 \
  CALL(MPI_Finalize, void)                                                                        \
  CALL(MPI_Abort, Comm, int)                                                                      \
  CALL(MPI_Get_library_version, char*, int*)                                                      \
  CALL(MPI_Error_string, int, char*, int*)                                                        \
  CALL(MPI_Comm_set_errhandler, Comm, Errhandler)                                                 \
  CALL(MPI_Comm_rank, Comm, int*)                                                                 \
  CALL(MPI_Comm_size, Comm, int*)                                                                 \
  CALL(MPI_Comm_split_type, Comm, int, int, Info, Comm*)                                          \
  CALL(MPI_Comm_group, Comm, Group*)                                                              \
  CALL(MPI_Group_incl, Group, int, const int*, Group*)                                            \
  CALL(MPI_Group_free, Group*)                                                                    \
  CALL(MPI_Comm_create_group, Comm, Group, int, Comm*)                                            \
  CALL(MPI_Iallgather, const void*, int, Datatype, void*, int, Datatype, Comm, Request*)          \
  CALL(MPI_Allgatherv, const void*, int, Datatype, void*, const int*, const int*, Datatype, Comm) \
  CALL(MPI_Allreduce, const void*, void*, int, Datatype, Operation, Comm)                         \
  CALL(MPI_Iallreduce, const void*, void*, int, Datatype, Operation, Comm, Request*)              \
  CALL(MPI_Isend, const void*, int, Datatype, int, int, Comm, Request*)                           \
  CALL(MPI_Irecv, void*, int, Datatype, int, int, Comm, Request*)                                 \
  CALL(MPI_Iprobe, int, int, Comm, int*, Envelope*)                                               \
  CALL(MPI_Get_count, const Envelope*, Datatype, int*)                                            \
  CALL(MPI_Test, Request*, int*, Envelope*)

// Each is the address of the library's symbol ompi_mpi_NAME. Last comes what the header calls it.
#define GPUBENCH_MPI_HANDLES(HANDLE)                   \
  HANDLE(Comm, comm_world, MPI_COMM_WORLD)             \
  HANDLE(Datatype, byte, MPI_BYTE)                     \
  HANDLE(Datatype, float, MPI_FLOAT)                   \
  HANDLE(Errhandler, errors_return, MPI_ERRORS_RETURN) \
  HANDLE(Info, info_null, MPI_INFO_NULL)               \
  HANDLE(Operation, op_sum, MPI_SUM)

struct Api {
#define GPUBENCH_MPI_MEMBER(name, ...) int (*name)(__VA_ARGS__) = nullptr;
  GPUBENCH_MPI_CALLS(GPUBENCH_MPI_MEMBER)
#undef GPUBENCH_MPI_MEMBER
#define GPUBENCH_MPI_MEMBER(Type, name, macro) Type mpi_##name = nullptr;
  GPUBENCH_MPI_HANDLES(GPUBENCH_MPI_MEMBER)
#undef GPUBENCH_MPI_MEMBER
};

}  // namespace gpubench::system::mpi
