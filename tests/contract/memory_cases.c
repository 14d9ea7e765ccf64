/* Pinned and stream-ordered memory, pointer attributes, and words that streams wait for. */
#include "contract.h"

static atomic_bool gate;

static void copies_with_pinned_memory_happen_in_stream_order(void) {
  use_gpu();
  CUstream stream = new_stream();
  int *pinned = new_pinned(2 * sizeof *pinned);
  int *data = device_integers(1, 0);
  pinned[0] = pinned[1] = 1;
  close_gate(stream, &gate);
  SUCCEEDS(cuMemcpyAsync((uintptr_t)data, (uintptr_t)&pinned[0], sizeof *data, stream));
  SUCCEEDS(cuMemcpyAsync((uintptr_t)&pinned[1], (uintptr_t)data, sizeof *data, stream));
  pinned[0] = 7;
  EXPECT_EQUAL(pinned[1], 1);
  gate = true;
  SUCCEEDS(cuStreamSynchronize(stream));
  EXPECT_EQUAL(pinned[1], 7);
  SUCCEEDS(cuMemFreeHost(pinned));
  free_device(data);
  SUCCEEDS(cuStreamDestroy(stream));
}

static void expect_attributes(const void *pointer, unsigned expected_type) {
  CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                 CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  unsigned type = 99;
  int ordinal = 99;
  CUdevice device = 0;
  SUCCEEDS(cuPointerGetAttributes(2, names, (void *[]){&type, &ordinal}, (uintptr_t)pointer));
  SUCCEEDS(cuCtxGetDevice(&device));
  EXPECT_EQUAL(type, expected_type);
  EXPECT(expected_type != CU_MEMORYTYPE_DEVICE || ordinal == device);
  EXPECT_EQUAL(cuPointerGetAttribute(&type, names[0], (uintptr_t)pointer),
               expected_type ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
}

static void attributes_tell_kinds_of_memory_apart(void) {
  use_gpu();
  int *data = device_integers(4, 0);
  void *pinned = new_pinned(1);
  expect_attributes(data + 3, CU_MEMORYTYPE_DEVICE);
  expect_attributes(pinned, CU_MEMORYTYPE_HOST);
  expect_attributes(&gate, 0);
  SUCCEEDS(cuMemFreeHost(pinned));
  free_device(data);
}

static void a_stream_and_the_host_signal_through_pinned_words(void) {
  use_gpu();
  CUstream stream = new_stream();
  atomic_uint *words = new_pinned(2 * sizeof *words);
  CUdeviceptr address = 0;
  SUCCEEDS(cuMemHostGetDevicePointer(&address, words, 0));
  words[0] = UINT32_MAX; /* comparison is cyclic, so this is below 2 */
  words[1] = 0;
  SUCCEEDS(cuStreamWaitValue32(stream, address, 2, CU_STREAM_WAIT_VALUE_GEQ));
  SUCCEEDS(cuStreamWriteValue32(stream, address + sizeof *words, 5, 0));
  sleep_ms(LONG_ENOUGH_TO_RUN_MS);
  EXPECT_EQUAL(words[1], 0);
  words[0] = 3;
  while (words[1] != 5)
    sleep_ms(1);
  SUCCEEDS(cuStreamSynchronize(stream));
  SUCCEEDS(cuMemFreeHost(words));
  SUCCEEDS(cuStreamDestroy(stream));
}

static void stream_ordered_memory_serves_work_between_its_two_ends(void) {
  use_gpu();
  CUstream stream = new_stream();
  int *data = device_integers(1, 0);
  fill_through_scratch(data, 1, stream);
  EXPECT_INTEGERS(data, 1, 0x01010101, 0);
  free_device(data);
  SUCCEEDS(cuStreamDestroy(stream));
}

static void ranks_tell_their_gpus_apart_by_uuid(void) {
  CUuuid first, last;
  int gpus = 0;
  use_gpu();
  SUCCEEDS(cuDeviceGetCount(&gpus));
  SUCCEEDS(cuDeviceGetUuid(&first, 0));
  SUCCEEDS(cuDeviceGetUuid(&last, gpus - 1));
  EXPECT_EQUAL(memcmp(&first, &last, sizeof first) == 0, gpus == 1);
}

const struct contract_case memory_cases[] = {
    CASE(copies_with_pinned_memory_happen_in_stream_order, 1),
    CASE(attributes_tell_kinds_of_memory_apart, 1),
    CASE(a_stream_and_the_host_signal_through_pinned_words, 1),
    CASE(stream_ordered_memory_serves_work_between_its_two_ends, 1),
    CASE(ranks_tell_their_gpus_apart_by_uuid, 1),
    {0},
};
