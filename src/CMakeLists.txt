# c10d_internal holds the library with its internal symbols, for the c10d program and the tests.
# Users get the same objects as c10d_shared and c10d_static, with only the c10d_ functions visible.
add_library(c10d_internal STATIC
  base/buffer.c
  base/cgroup.c
  base/descriptor.c
  base/error.c
  base/file.c
  base/fork.c
  base/log.c
  base/rank_list.c
  base/secret.c
  base/settings.c
  base/shared_library.c
  base/text.c
  base/thread.c
  base/version.c
  exec/coroutine.c
  exec/executor.c
  exec/serial.c
  exec/work.c
  tensor/allocation.c
  tensor/dlpack.c
  tensor/dtype.c
  tensor/tensor.c
  reduce_op/factor.c
  reduce_op/reduce_op.c
  reduce_op/reduction.c
  reduce_op/rules.c
  reduce_op/serialize.c
  reduce_op/text_form.c
  reduce_op/user_op.c
  kernels/cpu_choice.c
  kernels/fold.c
  kernels/fold_unusual.c
  kernels/list.c
  transport/accept.c
  transport/address.c
  transport/card.c
  transport/copy.c
  transport/dial.c
  transport/handshake.c
  transport/link.c
  transport/link_shm.c
  transport/link_socket.c
  transport/listener.c
  transport/mesh.c
  transport/poller.c
  transport/reach.c
  transport/ring.c
  transport/segment.c
  transport/service.c
  transport/signature.c
  transport/socket.c
  transport/wait.c
  p2p/endpoint.c
  p2p/matcher.c
  p2p/protocol.c
  p2p/short_way.c
  p2p/wire.c
  rendezvous/application.c
  rendezvous/checks.c
  rendezvous/launcher.c
  rendezvous/meeting.c
  rendezvous/meeting_host.c
  rendezvous/meeting_tree.c
  rendezvous/place.c
  rendezvous/rendezvous.c
  rendezvous/store/file.c
  rendezvous/store/server.c
  rendezvous/store/session.c
  rendezvous/store/store.c
  rendezvous/store/table.c
  rendezvous/store/tcp.c
  rendezvous/through_pmi.c
  rendezvous/through_pmix.c
  rendezvous/through_store.c
  rendezvous/visit.c
  rendezvous/wait_list.c
  collectives/algorithm.c
  collectives/allgather.c
  collectives/alltoall.c
  collectives/backend.c
  collectives/barrier.c
  collectives/broadcast.c
  collectives/by_host.c
  collectives/call.c
  collectives/doubling.c
  collectives/halving.c
  collectives/many.c
  collectives/pieces.c
  collectives/reductions.c
  collectives/scan.c
  collectives/rooted.c
  collectives/sliced.c
  backends/gloo_tcp/gloo_tcp.c
  backends/gloo_tcp/transfer.c
  backends/gloo_tcp/ucx_agreement.c
  backends/gpu/settings.c
  backends/shm/board.c
  backends/shm/direct.c
  backends/shm/moves.c
  backends/shm/reductions.c
  backends/shm/regions.c
  backends/shm/share.c
  backends/shm/shm.c
  process_group/collectives.c
  process_group/create.c
  process_group/describe.c
  process_group/draft.c
  process_group/from_devices.c
  process_group/from_ranks.c
  process_group/group.c
  process_group/group_calls.c
  process_group/group_checks.c
  process_group/group_memory.c
  process_group/message_deadlines.c
  process_group/messages.c
  process_group/procedure.c
  process_group/queued.c
  process_group/request.c
  process_group/seating.c
  process_group/send_recv.c
  process_group/shrink.c
  process_group/split.c
  process_group/submit.c
  process_group/values.c
  process_group/grow.c
  process_group/health/agreement.c
  process_group/health/diagnosis.c
  process_group/health/health.c
  process_group/health/notice.c
  process_group/health/process_exit.c
  process_group/health/recorder.c
  process_group/health/relatives.c
  process_group/health/supervision.c
  process_group/health/trace.c
  process_group/accumulator.c
  process_group/indexed.c
  process_group/join.c
  process_group/pieces.c
  process_group/lists/foreach.c
  process_group/lists/list_check.c
  process_group/lists/many.c
  process_group/lists/overlap.c
  process_group/lists/sharded.c
  dtensor/box.c
  dtensor/dtensor.c
  dtensor/layout.c
  dtensor/make.c
  dtensor/mesh.c
  dtensor/operations.c
  dtensor/placement.c
  dtensor/plan.c
  dtensor/redistribute.c
  dtensor/schedule.c
  dtensor/shape.c
  dtensor/step.c
  dtensor/terms.c
  kernels/site.c
  kernels/site_cpu.c
)
target_include_directories(c10d_internal PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_compile_options(c10d_internal PRIVATE -fvisibility=hidden -fno-semantic-interposition)
# A small message passes through these in structs of a few words. GCC would clear those with `rep`,
# which is slow to start, and load pairs of their members that were just stored apart, which stalls.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_source_files_properties(exec/executor.c p2p/endpoint.c p2p/matcher.c p2p/protocol.c p2p/short_way.c
    p2p/wire.c process_group/messages.c process_group/send_recv.c transport/ring.c
    dtensor/box.c dtensor/dtensor.c dtensor/layout.c
    dtensor/plan.c dtensor/schedule.c dtensor/step.c
    PROPERTIES COMPILE_OPTIONS "-mstringop-strategy=libcall;-fno-tree-slp-vectorize")
endif()
set(linked Threads::Threads ${CMAKE_DL_LIBS})
if(C10D_HAVE_SODIUM)
  list(APPEND linked ${SODIUM_LIBRARY})
  target_sources(c10d_internal PRIVATE transport/cipher.c)
  set_source_files_properties(base/secret.c transport/cipher.c PROPERTIES
    COMPILE_DEFINITIONS HAVE_SODIUM INCLUDE_DIRECTORIES ${SODIUM_INCLUDE_DIR})
else()
  target_sources(c10d_internal PRIVATE transport/cipher_absent.c)
endif()
if(C10D_HAVE_UCX)
  set(ucx_sources transport/ucx/library.c transport/ucx/link.c transport/ucx/worker.c)
  target_sources(c10d_internal PRIVATE ${ucx_sources})
  set_source_files_properties(${ucx_sources} PROPERTIES INCLUDE_DIRECTORIES ${UCX_INCLUDE_DIR})
else()
  target_sources(c10d_internal PRIVATE transport/ucx/absent.c)
endif()
target_link_libraries(c10d_internal PUBLIC ${linked})

if(C10D_HAVE_CUDA)
  target_sources(c10d_internal PRIVATE
    device/device.c
    device/driver.c
    device/nvtx.c
    device/pool.c
    kernels/gpu_launch.c
    kernels/gpu_list_launch.c
    backends/gpu/addresses.c
    backends/gpu/blocks.c
    backends/gpu/gpu_backend.c
    backends/gpu/replays.c
    backends/gpu/timeline.c
    backends/nccl/communicator.c
    backends/nccl/joining.c
    backends/nccl/library.c
    backends/nccl/moves.c
    backends/nccl/nccl_backend.c
    backends/nccl/plan.c
    backends/nccl/reductions.c
    backends/staged/staged.c
    process_group/gpu/batch.c
    process_group/gpu/bind.c
    process_group/gpu/calls.c
    process_group/gpu/launch.c
    process_group/gpu/lists.c
    process_group/gpu/make.c
    process_group/gpu/memory.c
    process_group/gpu/queue.c
    process_group/gpu/send_recv.c
    process_group/gpu/signature_check.c
    process_group/gpu/waits.c
    process_group/gpu/watchdog.c
    kernels/site_gpu.c
  )
  target_link_libraries(c10d_internal PRIVATE c10d_cuda_headers)
  c10d_embed_fatbin(kernels/gpu_launch.c kernels/gpu_kernels.cu
    kernels/gpu_access.h kernels/gpu_arguments.h kernels/gpu_factor.h kernels/gpu_fold.h
    kernels/gpu_indexed.h kernels/indexed.h kernels/gpu_rows.h kernels/gpu_signals.h kernels/rows.h
    kernels/gpu_list.h kernels/gpu_list_arguments.h kernels/element.h kernels/list_element.h
    tensor/small_float.h)
else()
  target_sources(c10d_internal PRIVATE
    device/device_absent.c backends/gpu/absent.c process_group/gpu/absent.c
    kernels/site_gpu_absent.c)
endif()

# The CPU kernels, once for each instruction set. cpu_choice.c chooses among them at run time.
function(add_cpu_kernels isa)
  add_library(c10d_kernels_${isa} OBJECT kernels/cpu_kernels.c kernels/cpu_list_kernels.c)
  target_include_directories(c10d_kernels_${isa} PRIVATE . ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(c10d_kernels_${isa} PRIVATE KERNEL_ISA=${isa})
  target_compile_options(c10d_kernels_${isa} PRIVATE
    -fvisibility=hidden -fopenmp-simd -fno-trapping-math
    $<$<C_COMPILER_ID:Clang>:-Wno-pass-failed> ${ARGN})
  if(NOT isa MATCHES "AVX2|NEON") # so that clang-tidy reads the file once, with its float16 loops
    set_target_properties(c10d_kernels_${isa} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
  # Instrumenting one copy takes a minute, and the copies have the same source. No fuzzer reaches any.
  if(C10D_SANITIZE MATCHES fuzzer OR (C10D_SANITIZE AND isa STREQUAL BASELINE))
    target_compile_options(c10d_kernels_${isa} PRIVATE -fno-sanitize=all -O1)
  endif()
  target_sources(c10d_internal PRIVATE $<TARGET_OBJECTS:c10d_kernels_${isa}>)
endfunction()

# The kernels have their own levels, so that the quick cross build checks the code that users get.
# Without errno a square root is an instruction, and needs no libm.
set_source_files_properties(kernels/cpu_list_kernels.c PROPERTIES
  COMPILE_OPTIONS "-fno-math-errno;$<$<CONFIG:Release>:-O3>")

# -O3, and a second vector loop for each remainder, would only make it slower to compile.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  set(for_clang_tidy -Wno-unused-command-line-argument)
  set_source_files_properties(kernels/cpu_kernels.c PROPERTIES
    COMPILE_OPTIONS "$<$<CONFIG:Release>:-O2>;--param=vect-epilogues-nomask=0;${for_clang_tidy}")
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_cpu_kernels(BASELINE)
  add_cpu_kernels(AVX2 -mavx2 -mf16c)
  if(C10D_SANITIZE) # a CPU that has it would choose it over the instrumented copy
    set_source_files_properties(kernels/cpu_choice.c PROPERTIES COMPILE_DEFINITIONS WITHOUT_AVX512)
  else()
    add_cpu_kernels(AVX512 -mavx512bw -mavx512dq -mavx512vl -mf16c -mprefer-vector-width=512)
  endif()
else()
  add_cpu_kernels(NEON)
endif()

# One object in which every internal name is local, so that none can clash with a user's, even in
# the static library.
set(sealed ${CMAKE_CURRENT_BINARY_DIR}/c10d.o)
add_custom_command(OUTPUT ${sealed}
  COMMAND ${CMAKE_LINKER} -r --whole-archive $<TARGET_FILE:c10d_internal> -o ${sealed}
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${sealed}
  DEPENDS c10d_internal
  VERBATIM)
add_custom_target(c10d_sealed DEPENDS ${sealed})

foreach(kind SHARED STATIC)
  string(TOLOWER c10d_${kind} target)
  add_library(${target} ${kind} ${sealed})
  add_dependencies(${target} c10d_sealed)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME c10d LINKER_LANGUAGE C)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${target} PRIVATE ${linked})
endforeach()
set_target_properties(c10d_shared PROPERTIES
  EXPORT_NAME c10d VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
add_library(c10d::c10d ALIAS c10d_shared)
add_library(c10d::c10d_static ALIAS c10d_static)
